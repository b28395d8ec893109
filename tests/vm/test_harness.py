import random

import pytest

from vm.debian import GuestError


@pytest.mark.parametrize(
    "name, release, architecture",
    [("6.1", "6.1.", "x86_64"), ("6.12", "6.12.", "x86_64"), ("arm64", "6.1.", "aarch64")],
)
def test_each_guest_is_the_machine_that_it_is_named_for(boot, name, release, architecture):
    printed = boot(name).run("uname -r -m").stdout.split()
    assert printed[0].startswith(release) and printed[1] == architecture


def test_a_snippet_returns_its_output_status_and_files(boot):
    content = random.Random(1).randbytes(300_000)
    snippet = "echo out; echo err >&2; mkdir d; mv given 'd/a b'; mkfifo pipe; exit 7"
    result = boot("6.12").run(snippet, files={"given": content})
    assert (result.status, result.stdout, result.stderr) == (7, "out\n", "err\n")
    assert result.files == {"d/a b": content}


def test_a_hang_shows_the_console_and_the_next_snippet_gets_a_new_boot(boot):
    guest = boot("arm64", cpus=1, command_line="marker=1", modules=("overlay",))
    with pytest.raises(GuestError, match=r"(?s)within 1 s.*console ends with.*last words"):
        guest.run("echo last words >/dev/console; sleep 60", timeout_s=1)
    result = guest.run("modprobe overlay; nproc; cat /proc/cmdline /proc/filesystems")
    printed = result.stdout.split()
    assert printed[0] == "1" and {"marker=1", "overlay"} <= set(printed)
    guest.power_off()
