import dataclasses
import functools
import platform

import pytest

from vm.guest import MACHINES, Guest


@pytest.fixture(scope="session")
def boot():
    """boot(NAME, FIELD=VALUE...) gives a guest that every test with those arguments shares.

    A test that changes its guest's settings puts them back, or calls power_off.
    """
    if platform.machine() != "x86_64":
        pytest.skip("the guests' programs are built on x86-64")
    guests = []

    @functools.cache
    def boot(name, **changes):
        guests.append(Guest(dataclasses.replace(MACHINES[name], **changes)))
        return guests[-1]

    yield boot
    for guest in guests:
        guest.__exit__()


@pytest.fixture(params=MACHINES)
def guest(request, boot):
    """Each of the machines in turn."""
    return boot(request.param)
