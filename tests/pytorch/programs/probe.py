"""Prints whatever a recording might disturb, and ends in an error."""

import copy
import gc
import hashlib
import io
import logging
import pickle
import sys
import threading
import warnings
import weakref

import torch
import torch.nn.functional as F
from torch import nn
from torch.overrides import TorchFunctionMode

logging.disable(logging.WARNING)  # its lines hold the time
torch.manual_seed(0)
x, y = torch.randn(8, 3), torch.randn(8, 1)


def show(title, *tensors):
    print(title, [hashlib.md5(each.detach().numpy().tobytes()).hexdigest()[:8] for each in tensors])


def mlp():
    return nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Dropout(0.1), nn.Linear(4, 1))


def train(model, weights=None, steps=2):
    weights = weights or list(model.parameters())
    optimizer = torch.optim.SGD(weights, lr=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        F.mse_loss(model(x), y).backward()
        optimizer.step()
    return weights


def warning():
    live = x.clone().requires_grad_() * 2
    for _ in range(2):  # each is shown once
        live.grad
        torch.tensor(live)
        F.mse_loss(x[:, 0], y)
        nn.MSELoss()(x[:, 0], y)
        F.softmax(x)
        nn.Softmax()(x)
    live.grad  # again, at another line
    float(live.sum())
    weight = nn.Parameter(torch.ones(1))
    torch.optim.lr_scheduler.StepLR(torch.optim.SGD([weight, weight], lr=0.1), 1).step()
    warnings.warn("our own", stacklevel=2)
    warnings.warn("from beyond the top", stacklevel=3)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module="__main__")
        for raises in (lambda: live.grad, lambda: F.softmax(x)):
            try:
                raises()
            except UserWarning as error:
                print(str(error)[:30])


def saving():
    model, file = mlp(), io.BytesIO()
    train(model)
    torch.save([model, copy.deepcopy(model), model(x).detach(), model.state_dict()], file)
    print(hashlib.md5(file.getvalue()).hexdigest(), vars(model[0].weight))
    print(pickle.loads(pickle.dumps(model))[0].bias, pickle.dumps(warnings.warn.__name__))


def freeing():
    gc.disable()
    model = mlp()
    hidden = model[0](x)
    loss = model[1:](hidden).sum()
    loss.backward()
    train(model)
    references = [weakref.ref(each) for each in (model, model[0].weight, model[0].weight.grad, hidden, loss)]
    del hidden, loss
    print([each() is None for each in references])
    del model
    gc.enable()
    gc.collect()
    print([each() is None for each in references])


def attention():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    tokens, padding = torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[3], [5]])
    layer = encoder.layers[0]
    with torch.no_grad():
        show("fused", encoder(tokens, src_key_padding_mask=padding), layer(tokens))
        show("attention", *layer.self_attn(tokens, tokens, tokens))
    show("frozen", encoder.requires_grad_(False)(tokens, src_key_padding_mask=padding))


def tracing():
    scripted = torch.jit.script(nn.Sequential(nn.Linear(3, 1), nn.Softmax(dim=0)))
    show("scripted", *train(scripted))
    traced = torch.jit.trace(mlp().eval(), x)
    print(traced.inlined_graph)
    show("traced", *train(traced))
    print(torch.fx.symbolic_trace(mlp()).code)
    print(torch.export.export(mlp().eval(), (x,)).graph)


def compiling():
    graphs = []

    def backend(graph, _):
        graphs.append([node.name for node in graph.graph.nodes])
        return graph

    model = mlp()
    show("whole", *train(torch.compile(model, backend=backend, fullgraph=True)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    @torch.compile(backend=backend)
    def step():
        optimizer.zero_grad()
        loss = F.mse_loss(model(x), y)
        warnings.warn("in a compiled function", stacklevel=1)
        loss.backward()
        optimizer.step()

    for _ in range(3):
        step()
    show("step", *model.parameters())
    print(graphs)


class Logged(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        print("subclass", function.__name__)
        return super().__torch_function__(function, types, args, kwargs)


class Listing(TorchFunctionMode):
    def __init__(self):
        self.names = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names.append(function.__name__)
        return function(*args, **kwargs or {})


def other_tensors():
    F.relu(mlp()(x.as_subclass(Logged))).sum().backward()
    lazy = nn.LazyLinear(1)
    show("lazy", *train(lazy))
    with torch.device("meta"):
        shell = mlp()
        shell(torch.ones(2, 3)).sum().backward()
        torch.optim.SGD(shell.parameters(), lr=0.1).step()
    table = nn.Embedding(8, 1, sparse=True)
    show("sparse", *train(lambda _: table(torch.arange(8)), [table.weight]))
    weight = torch.ones(3, 1, requires_grad=True)
    show("sparse data", *train(lambda data: torch.sparse.mm(data.to_sparse(), weight), [weight]))
    torch.__future__.set_swap_module_params_on_conversion(True)
    show("swapped", *train(mlp().double().float()))
    torch.__future__.set_swap_module_params_on_conversion(False)


def other_modes():
    with Listing() as listing:
        torch.set_default_device("cpu")
        show("listed", *train(mlp()))
    torch.set_default_device(None)
    torch.ones(1)
    print(listing.names)


for part in (warning, saving, freeing, attention, tracing, compiling, other_tensors, other_modes):
    part()
thread = threading.Thread(target=lambda: show("thread", *train(mlp())))
thread.start()
thread.join()
print("tensorflow" in sys.modules, torch.rand(1))
try:
    x @ x
except RuntimeError:
    nn.MaxPool2d(2)(x)
