from agent import q_values

print(q_values([[1.0]]).argmax())
