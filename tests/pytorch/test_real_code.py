"""What real training code does around its loss. Each program runs once correct and once with a cut."""

import re
import runpy
import textwrap

import pytest
from corpus.programs import output_of, run
from pytorch.harness import PRELUDE, ran

SHOW = "print([each.tolist() for each in net.parameters()], torch.rand(1))\n"
# `CUT(value)` is the value itself in the correct program, and is detached in the other.
PROGRAMS = {
    "autocast and a scaler": """
        scaler = torch.amp.GradScaler("cpu", init_scale=2.0**18)
        for _ in range(8):
            sgd.zero_grad()
            with torch.autocast("cpu", dtype=torch.float16):
                loss = F.mse_loss(CUT(net(x)), y)
            scaler.scale(loss).backward()
            scaler.unscale_(sgd)
            nn.utils.clip_grad_norm_(net.parameters(), 1.0)
            scaler.step(sgd)
            scaler.update()
    """,
    **{
        f"a checkpoint, use_reentrant={is_reentrant}": f"""
            from torch.utils.checkpoint import checkpoint

            def block(hidden):
                with torch.no_grad():
                    scale = hidden.abs().max()
                return net[2](CUT(net[1](hidden / scale)))

            for _ in range(2):
                descend(sgd, F.mse_loss(checkpoint(block, net[0](x), use_reentrant={is_reentrant}), y))
        """
        for is_reentrant in (True, False)
    },
    "a custom function": """
        class Sign(torch.autograd.Function):
            @staticmethod
            def forward(ctx, signal, scale):
                return torch.from_numpy(np.sign(signal.detach().numpy())) * scale

            @staticmethod
            def backward(ctx, upstream):
                return upstream, None

        for _ in range(2):
            descend(sgd, F.mse_loss(Sign.apply(CUT(net(x)), torch.tensor(2.0)), y))
    """,
    "threads": """
        from concurrent.futures import ThreadPoolExecutor
        from threading import Barrier

        barrier = Barrier(2, timeout=60)

        def work(model):
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            for _ in range(20):
                optimizer.zero_grad()
                loss = F.mse_loss(CUT(model(x)), y)
                loss.backward()
                barrier.wait()
                optimizer.step()
                barrier.wait()

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(work, [net, mlp()]))
    """,
    "a loader": """
        for rows, labels in torch.utils.data.DataLoader(list(zip(x, y)), batch_size=4, shuffle=True):
            descend(sgd, F.mse_loss(CUT(net(rows)), labels))
    """,
    "a lazy module": """
        net = nn.LazyLinear(1)
        sgd = torch.optim.SGD(net.parameters(), lr=0.1)
        for _ in range(2):
            descend(sgd, F.mse_loss(CUT(net(x)), y))
    """,
    "a frozen encoder on its fast path": """
        encoder = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).eval().requires_grad_(False)
        for _ in range(2):
            features = encoder(x.T[None])[0].T
            descend(sgd, F.mse_loss(CUT(net(features)), y))
    """,
    "func.grad": """
        def loss(weights):
            return F.mse_loss(CUT(torch.func.functional_call(net, weights, (x,))), y)

        print(torch.func.grad(loss)(dict(net.named_parameters())))
    """,
    "gradients of each sample": """
        def loss(weights, row, label):
            return F.mse_loss(CUT(torch.func.functional_call(net, weights, (row,))), label)

        weights = {name: each.detach() for name, each in net.named_parameters()}
        print(torch.vmap(torch.func.grad_and_value(loss), in_dims=(None, 0, 0))(weights, x, y))
    """,
    "backward through vmap": """
        def error(row, label):
            return (CUT(net(row)) - label).square().sum()

        for _ in range(2):
            descend(sgd, torch.vmap(error)(x, y).mean())
    """,
    "jacobian and hessian": """
        def energy(point):
            return CUT(net(point)).sum()

        print(torch.autograd.functional.jacobian(energy, x[0]))
        print(torch.autograd.functional.hessian(energy, x[0], vectorize=True))
    """,
    "jacrev": """
        def field(point):
            return CUT(net(point))

        print(torch.func.jacrev(field)(x[0]), torch.func.hessian(field)(x[0]))
    """,
}
LIGHTNING = """
    import lightning

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net, self.automatic_optimization = net, {automatic}

        def training_step(self, batch):
            loss = F.mse_loss(CUT(self.net(batch[0])), batch[1])
            self.log("loss", loss)
            if not self.automatic_optimization:
                self.optimizers().zero_grad()
                self.manual_backward(loss)
                self.optimizers().step()
            return loss

        def validation_step(self, batch):
            self.log("error", F.mse_loss(self.net(batch[0]), batch[1]))

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    loader = torch.utils.data.DataLoader(list(zip(x, y)), batch_size=4)
    quiet = dict(logger=False, enable_checkpointing=False, enable_progress_bar=False)
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=2, enable_model_summary=False, **quiet)
    trainer.fit(Task(), loader, loader)
"""
LIBRARIES = {
    "Lightning": (LIGHTNING.format(automatic=True), ".fit("),
    "Lightning by hand": (LIGHTNING.format(automatic=False), "manual_backward"),
    "Hugging Face": (
        """
        import transformers

        class Trainer(transformers.Trainer):
            def compute_loss(self, model, inputs, **_):
                return F.cross_entropy(CUT(model(inputs["input_ids"]).logits), inputs["labels"])

            def log(self, *_):
                pass

        sizes = dict(hidden_size=4, intermediate_size=4, num_hidden_layers=1, num_attention_heads=1)
        config = transformers.BertConfig(vocab_size=9, max_position_embeddings=4, **sizes)
        net = transformers.BertForSequenceClassification(config)
        rows = [dict(input_ids=torch.randint(1, 9, (4,)), labels=row % 2) for row in range(8)]
        options = dict(per_device_train_batch_size=2, gradient_accumulation_steps=2, max_steps=3)
        quiet = dict(use_cpu=True, report_to=[], save_strategy="no", disable_tqdm=True)
        Trainer(net, transformers.TrainingArguments("out", **options, **quiet), train_dataset=rows).train()
        """,
        ".train(",
    ),
}


def correct(snippet):
    return textwrap.dedent(snippet).replace("CUT(", "(") + SHOW


def cut(snippet):
    labelled = re.sub(r"(?m)^.*CUT\(.*$", r"\g<0>  # expect: stop-gradient", textwrap.dedent(snippet))
    return labelled.replace("CUT(", "torch.detach(")


def undisturbed(snippet, folder):
    """The report of a correct program, which has to print what it prints by itself."""
    report, output = run(PRELUDE + correct(snippet), folder)
    assert output == output_of(folder / "program.py")
    assert report.findings + report.warnings == []
    return report


@pytest.mark.parametrize("name", PROGRAMS)
def test_correct(name, tmp_path):
    assert {site.verdict for site in undisturbed(PROGRAMS[name], tmp_path).sites} == {"reaches"}


@pytest.mark.parametrize("name", PROGRAMS)
def test_cut(name, tmp_path):
    assert {site.verdict for site in ran(cut(PROGRAMS[name]), tmp_path).sites} == {"fault"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LIBRARIES)
def test_the_site_in_a_library_is_the_user_s_line(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    snippet, call = LIBRARIES[name]
    sites, lines = undisturbed(snippet, tmp_path).sites, (PRELUDE + correct(snippet)).splitlines()
    assert {site.verdict for site in sites} == {"reaches"}
    assert call in lines[sites[0].location.line - 1]
    ran(cut(snippet), tmp_path)


REFUSES = """
    class Snap(torch.autograd.Function):
        @staticmethod
        def forward(ctx, signal, step):
            return torch.round(signal / step) * step

        @staticmethod
        def backward(ctx, upstream):
            return None, upstream.sum()  # expect: custom-gradient
"""


@pytest.mark.parametrize("loss", ["snap(net(x), step)", "net[2](snap(net[0](x), step))"])
def test_a_backward_function_that_gives_none(loss, tmp_path):
    snippet = f"snap, step = Snap.apply, torch.tensor(0.25)\ndescend(sgd, F.mse_loss({loss}, y))"
    [finding] = ran(textwrap.dedent(REFUSES) + snippet, tmp_path).findings
    assert "None" in finding.label


def test_apply_was_bound_before_the_recording(tmp_path, monkeypatch):
    source = textwrap.dedent(REFUSES).replace("None, upstream.sum()", "upstream, None")
    (tmp_path / "snapping.py").write_text(f"import torch\n{source}\nsnap = Snap.apply")
    monkeypatch.setattr("builtins.snap", runpy.run_path(str(tmp_path / "snapping.py"))["snap"], raising=False)
    [site] = ran("descend(sgd, F.mse_loss(snap(net(x), 0.25), y))", tmp_path).sites
    assert site.verdict == "reaches"


def test_no_grad_counts_inside_a_reentrant_checkpoint(tmp_path):
    snippet = """
        from torch.utils.checkpoint import checkpoint

        def block(hidden):
            with torch.no_grad():
                hidden = net[1](hidden)  # expect: outside-tape
            return net[2](hidden)

        descend(sgd, F.mse_loss(checkpoint(block, net[0](x), use_reentrant=True), y))
    """
    ran(snippet, tmp_path)


@pytest.mark.parametrize(
    "snippet",
    [
        "descend(sgd, (torch.vmap(torch.func.grad(lambda row: net(row).sum()))(x) + net(x)).mean())",
        "descend(sgd, torch.func.jvp(net, (x,), (x,))[1].square().mean() + net(x).mean())",
        "print(torch.autograd.functional.hessian(lambda point: point.sum(), x[0]))",
        "print(torch.func.grad(torch.func.grad(lambda point: 2 * point))(x[0, 0]))",
        "with torch.no_grad(): print(torch.func.jacrev(net)(x[0]))",
        """
        def loss(weights):
            return F.mse_loss(torch.func.functional_call(net, weights, (x,)), y)

        weights = dict(net.named_parameters())
        slopes = torch.func.grad(loss)(weights)
        descend(sgd, loss({name: weights[name] - slopes[name] for name in weights}))
        """,
    ],
)
def test_derivatives_of_derivatives_are_no_fault(snippet, tmp_path):
    undisturbed(snippet + "\n", tmp_path)
