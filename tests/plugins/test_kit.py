import pytest

import lrframe
from lrframe import UserError, registry
from lrframe.testing import CHECKS, Problem, check_method
from tests.plugins.broken import BROKEN, Sound

# Shorter runs, which still solve the problems.
BUNDLED = {
    "Ladder": {"steps": 200},
    "RPCAEncoder": {"steps": 50},
    "DSCNet": {"n_clusters": 3, "pretrain_steps": 20, "finetune_steps": 40},
    "RSDAdapter": {"steps": 300, "adapt": "always"},
}


@pytest.mark.parametrize("name", BUNDLED)
def test_the_bundled_methods_conform(name):
    check_method(registry.load("methods", name), BUNDLED[name])


def test_the_method_that_the_broken_ones_vary_conforms():
    check_method(Sound)


@pytest.mark.parametrize("method", BROKEN)
def test_a_broken_method_fails_its_check(method):
    check, cause = BROKEN[method]
    with pytest.raises(AssertionError, match=f"(?s)fails 1 of 1 checks.\n{check}: .*{cause}"):
        check_method(method, checks=[check])


def test_a_method_may_take_no_steps_and_give_only_a_score():
    class Distance(lrframe.Method):
        def build(self, spec):
            self.scale = lrframe.nn.Scale(spec.shape)

        def forward(self, x):
            return {"score": self.scale(x).norm(dim=1)}

    check_method(Distance, checks=["gives_rows", "loads", "resumes", "reports"])


def test_every_check_has_a_broken_method():
    assert {check for check, _ in BROKEN.values()} == set(CHECKS)


def test_a_problem_of_ones_own(blobs):
    x, y = blobs(30)
    check_method(Sound, {}, Problem({"labeled": (x, y)}, x, lambda out: True), ["learns"])
    with pytest.raises(AssertionError, match="learns"):
        check_method(Sound, {}, Problem({"labeled": (x, y)}, x, lambda out: False), ["learns"])
    with pytest.raises(UserError, match="Did you mean 'resumes'"):
        check_method(Sound, checks=["resume"])
