"""The callback, in real runs of a tiny Trainer."""

import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainerState, TrainingArguments

import stdiff
from stdiff import _families
from stdiff.integrations import DriftCallback

FIRST_SAVE = 2
LAST_STEP = 4


class Leak(TrainerCallback):
    """Moves the frozen embedding."""

    def on_step_end(self, *_, model, **__):
        model.model.embed_tokens.weight.data[0, 0] += 1e-3


def count_step(model, *_):
    model.get_buffer("steps[0]").add_(1)


@pytest.fixture
def model():
    torch.manual_seed(0)
    sizes = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    model = LlamaForCausalLM(LlamaConfig(**sizes, num_attention_heads=2, tie_word_embeddings=True))
    model.model.embed_tokens.requires_grad_(False)
    model.register_buffer("steps[0]", torch.zeros(1))
    model.register_forward_hook(count_step)
    return model


def trainer_of(model, folder, *callbacks, **keywords):
    tokens = torch.arange(32).reshape(4, 8)
    arguments = TrainingArguments(
        folder, max_steps=LAST_STEP, save_steps=FIRST_SAVE, learning_rate=1e-3, use_cpu=True, report_to=[]
    )
    rows = [{"input_ids": row, "labels": row} for row in tokens]
    return Trainer(model, arguments, train_dataset=rows, callbacks=list(callbacks), **keywords)


def without_the_norm(model):
    parameters = [parameter for name, parameter in model.named_parameters() if name != "model.norm.weight"]
    return torch.optim.AdamW(parameters), None


def broken_rules(trainer):
    with pytest.raises(stdiff.GateFailed) as failed:
        trainer.train()
    assert trainer.state.global_step == FIRST_SAVE
    return {violation.tensor: violation.rule for violation in failed.value.report.gate.violations}


def test_a_healthy_run_logs_drift_by_family(model, tmp_path, capsys):
    callback = DriftCallback(max_rel_l2=0.9)
    trainer = trainer_of(model, tmp_path, callback)
    trainer.train()
    first, last = (entry for entry in trainer.state.log_history if "stdiff/rel_l2" in entry)
    family = "stdiff/rel_l2/model.layers.*.mlp.up_proj.weight"
    assert (first["step"], last["step"]) == (FIRST_SAVE, LAST_STEP)
    assert 0 < first[family] < last[family]
    assert last["stdiff/rel_l2/model.embed_tokens.weight"] == 0
    assert callback.report["steps[0]"].status == "changed"
    assert "model.layers.[0-1].mlp.up_proj.weight" in capsys.readouterr().out


def test_a_frozen_layer_that_moved_stops_the_run(model, tmp_path):
    trainer = trainer_of(model, tmp_path, Leak(), DriftCallback())
    assert broken_rules(trainer) == {"lm_head.weight": "frozen", "model.embed_tokens.weight": "frozen"}


def test_a_run_that_never_saves_is_judged_at_its_end(model, tmp_path):
    trainer = trainer_of(model, tmp_path, Leak(), DriftCallback())
    trainer.args.save_strategy = "no"
    with pytest.raises(stdiff.GateFailed, match="frozen"):
        trainer.train()
    assert trainer.state.global_step == LAST_STEP


def copy_in_state_dict(model, rename):
    def hook(module, state, *_):
        for name in list(state):
            state[rename(name)] = state.pop(name).detach().clone()

    model.register_state_dict_post_hook(hook)


def test_a_copied_parameter_is_no_buffer(model, tmp_path):
    copy_in_state_dict(model, rename=lambda name: name)
    assert set(broken_rules(trainer_of(model, tmp_path, Leak(), DriftCallback())).values()) == {"frozen"}


def test_a_parameter_that_cannot_be_found_gets_a_warning(model):
    copy_in_state_dict(model, rename=lambda name: name.replace("model.norm", "final"))
    with pytest.warns(UserWarning, match="1 of .* 'model.norm.weight'"):
        DriftCallback().on_train_begin(None, TrainerState(), None, model=model)


def test_a_model_without_any_that_can_be_found_is_refused(model, tmp_path):
    copy_in_state_dict(model, rename=str.upper)
    with pytest.raises(stdiff.Error, match="cannot find"):
        trainer_of(model, tmp_path, DriftCallback()).train()


def test_a_trainable_layer_that_did_not_move_stops_the_run(model, tmp_path):
    trainer = trainer_of(model, tmp_path, DriftCallback(), optimizers=without_the_norm(model))
    assert broken_rules(trainer) == {"model.norm.weight": "expect-changed"}


@pytest.mark.parametrize("keyword", ["frozen", "ignore"])
def test_keywords_come_before_requires_grad(model, tmp_path, keyword):
    callback = DriftCallback(**{keyword: iter(["model.norm.*"])})
    trainer_of(model, tmp_path, callback, optimizers=without_the_norm(model)).train()
    assert callback.report.passed


@pytest.mark.parametrize(
    ("keywords", "rule"), [({"max_rel_l2": 1e-6}, "max-rel-l2"), ({"min_rel_l2": 0.9}, "min-rel-l2")]
)
def test_a_limit_stops_the_run(model, tmp_path, keywords, rule):
    assert set(broken_rules(trainer_of(model, tmp_path, DriftCallback(**keywords))).values()) == {rule}


@pytest.mark.parametrize("keyword", ["before_prefix", "after_prefix"])
def test_a_prefix_is_refused(model, tmp_path, keyword):
    with pytest.raises(stdiff.Error, match=keyword):
        trainer_of(model, tmp_path, DriftCallback(**{keyword: "model."})).train()


@pytest.mark.parametrize("keywords", [{"frozen": "absent"}, {"expect_changed": "absent"}, {"atol": 0.1}])
def test_a_policy_that_cannot_work_fails_before_the_first_step(model, tmp_path, keywords):
    trainer = trainer_of(model, tmp_path, DriftCallback(**keywords))
    with pytest.raises(stdiff.Error, match=next(iter(keywords)).replace("_", "-")):
        trainer.train()
    assert trainer.state.global_step == 0


def test_patterns_match_their_names_and_no_others():
    names = ["h.0.w", "h.1.w", "h.2.w", "h.10.w", "h.0.e.0", "h.1.e.1", "h.01.w", "a*b.3", "0.{x}", "1.{x}"]
    others = ["h.3.w", "h.0.e.1", "h.0.x.w", "axb.3", "0.x"]
    patterns = _families.patterns(names)
    assert "h.[0-2,10].w" in patterns
    start = stdiff.fingerprint({name: torch.ones(1) for name in names + others})
    assert set(stdiff.compare(start, start, only=patterns)) == set(names)
