from msgspec.structs import replace

from tests.sessions import finish, run


def sources(trace):
    return {each.drafted.recalled.run_id for each in trace.rounds if each.drafted.recalled}


def test_regenerate_copies_the_open_run_and_a_branch_never_reads_its_own_future(session, pair):
    first = run(session, replace(pair, drafter="memory", max_new_tokens=20))
    assert "no earlier run" in first.header.notes[-1]  # though a bundled recording is open
    session.runner.regenerate()
    again = finish(session)
    assert (again.tokens, sources(again)) == (first.tokens, {first.header.run_id})
    assert [each.run_id for each in session.playback.scene.memory] == [first.header.run_id]
    session.runs.show(first)
    session.runner.what_if(round_index=1)
    branch = finish(session)
    assert branch.header.parent
    assert not sources(branch)
