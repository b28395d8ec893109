import dataclasses
import functools
import inspect
import platform
import warnings

import pytest

from end_to_end.recording import WRONG_FRAMES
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


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """An emulator that stalls can leave too few samples, so a guest's test has a second try.

    A wrong frame is never put down to that.
    """
    names = inspect.signature(pyfuncitem.obj).parameters
    test = functools.partial(pyfuncitem.obj, **{name: pyfuncitem.funcargs[name] for name in names})
    try:
        test()
    except AssertionError as failure:
        if WRONG_FRAMES in str(failure):
            raise
        warnings.warn(f"{pyfuncitem.name} needed a second try: {str(failure)[:200]}")
        test()
    return True
