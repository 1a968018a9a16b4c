import json
import shlex

from app.settings.schema import Settings
from app.tuning import flags
from app.tuning.llama_flags import NEWEST, Dialect
from app.tuning.results import Choice, Source

DRAFT = Choice(Source("model", "/my models/d.gguf"), 5, 0.5)
OLDER = """\
--draft, --draft-n, --draft-max N       number of tokens to draft
--draft-min, --draft-n-min N            minimum number of draft tokens
--draft-p-min P                         minimum probability
-md,   --model-draft FNAME              draft model
"""


def test_an_older_build_gets_the_flags_that_its_help_names():
    dialect = Dialect.from_help(OLDER)
    assert dialect.arguments(DRAFT)[2:] == ["--draft-max", "5", "--draft-min", "0", "--draft-p-min", "0.5"]
    assert not dialect.takes("lookup") and not dialect.takes("mtp")


def test_a_flag_that_is_listed_as_removed_is_not_used():
    removed = OLDER.replace("number of tokens to draft", "the argument has been\n          removed.")
    assert not Dialect.from_help(removed).takes("model")


def test_lookup_and_a_draft_model_go_together():
    arguments = NEWEST.arguments(Choice(DRAFT.source, 3, match=4, lookup_k=15))
    given = dict(zip(arguments[::2], arguments[1::2], strict=True))
    assert given["--spec-type"] == "ngram-simple,draft-simple"
    assert (given["--spec-ngram-simple-size-m"], given["--spec-draft-n-max"]) == ("15", "3")


def test_what_is_copied_survives_a_shell():
    for each in (flags.for_llama_cpp(DRAFT, measured=True), flags.for_vllm(DRAFT)):
        assert shlex.split(each.text) == list(each.arguments)
    assert json.loads(flags.for_vllm(DRAFT).arguments[1])["num_speculative_tokens"] == 5


def test_an_engine_that_cannot_be_given_the_timed_rule_says_so():
    drawn = flags.Traits(rejection_sampling=True)
    head = flags.for_llama_cpp(Choice(Source("eagle3"), 3), drawn)
    assert "--spec-draft-sampling" not in head.arguments and "accepts fewer" in head.remark
    assert "lacks --spec-draft-sampling" in flags.for_llama_cpp(DRAFT, drawn).remark
    assert "accept fewer" in flags.for_lm_studio(DRAFT, drawn).remark


def test_our_own_flags_name_the_head_that_was_timed():
    given = flags.for_draftscope(Choice(Source("mtp"), 2), Settings(mtp_head="/heads/mine", draft_model="other"))
    assert given.arguments == ("--drafter", "mtp", "--mtp-head", "/heads/mine", "-k", "2")
