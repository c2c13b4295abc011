"""Assertions and callbacks for tests of training."""


def make_interrupting_callback(step_description):
    """Return a progress callback that raises Ctrl-C at a message such as "generation 2, ..."."""

    def interrupt_at_step(stage, fraction, message):
        if message.partition(",")[0] == step_description:
            raise KeyboardInterrupt

    return interrupt_at_step


def get_weights(agent):
    return agent.network.weights.tolist()


def list_untimed_entries(trained):
    return [entry._replace(seconds=0) for entry in trained.journal.entries]


def assert_same_training(first, second):
    """Assert that two results have equal agents, and equal validations apart from their times."""
    assert get_weights(first.agent) == get_weights(second.agent)
    assert get_weights(first.evolved) == get_weights(second.evolved)
    assert list_untimed_entries(first) == list_untimed_entries(second)
