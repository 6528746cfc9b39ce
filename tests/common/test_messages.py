import logging

from synapse_common.messages import say, warn


def test_a_script_can_keep_only_the_warnings(capsys, caplog):
    say("shown\x1b")
    with caplog.at_level(logging.WARNING, "synapse"):
        say("hidden"), warn("warned")
    assert capsys.readouterr().err == "shown\\u001b\nwarned\n"
