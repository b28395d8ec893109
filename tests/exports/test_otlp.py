"""OTLP profiles, through OpenTelemetry's own decoder."""

import collections

from exports.tools import as_json, otlp_service, report
from reading.dump import wideprof

TABLES = ("mapping", "location", "function", "link", "attribute", "stack")


def decode(dump, *flags):
    out = dump.with_suffix(".otlp")
    assert wideprof("export", dump, "-o", out, *flags).returncode == 0
    request = otlp_service().ExportProfilesServiceRequest.FromString(out.read_bytes())
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size
    assert request.dictionary.string_table[0] == ""
    for name in TABLES:
        entries = [e.SerializeToString() for e in getattr(request.dictionary, f"{name}_table")]
        assert entries[0] == b""
        assert name == "location" or len(set(entries)) == len(entries)
    [resource] = request.resource_profiles
    [profile] = resource.scope_profiles[0].profiles
    return resource.resource, profile, request.dictionary


def attributes(dictionary, indexes):
    entries = [dictionary.attribute_table[i] for i in indexes]
    return {
        dictionary.string_table[e.key_strindex]: getattr(e.value, e.value.WhichOneof("value"))
        for e in entries
    }


def names_of_locations(dictionary):
    functions = [dictionary.string_table[f.name_strindex] for f in dictionary.function_table]
    return [[functions[line.function_index] for line in at.lines] for at in dictionary.location_table]


def test_the_known_samples_have_their_stacks_times_and_attributes(known):
    resource, profile, dictionary = decode(known)
    facts = {each.key: each.value.string_value for each in resource.attributes}
    assert (facts["host.name"], facts["host.arch"], facts["env"]) == ("web1", "amd64", "prod")
    kind = profile.sample_type
    assert [dictionary.string_table[i] for i in (kind.type_strindex, kind.unit_strindex)] == [
        "cpu",
        "nanoseconds",
    ]
    names, seen = names_of_locations(dictionary), {}
    for sample in profile.samples:
        locations = dictionary.stack_table[sample.stack_index].location_indices
        own = attributes(dictionary, sample.attribute_indices)
        assert own["cpu.logical_number"] == 0
        for value, time in zip(sample.values, sample.timestamps_unix_nano, strict=True):
            assert value == 10**7 and 0 <= time - profile.time_unix_nano < profile.duration_nano
            stack = [name for at in locations for name in names[at]]
            seen[time / 10**9 - 1_800_000_000] = (own["process.pid"], stack)
    assert seen == {
        0: (10, ["parse", "serve", "serve", "main"]),
        1: (10, ["serve", "main"]),
        2: (10, ["serve", "main"]),
        3: (11, ["f(int, \\xff)", "serve"]),
        4: (20, []),
    }


def test_the_totals_are_those_of_report(large):
    _, profile, dictionary = decode(large)
    names = names_of_locations(dictionary)
    selves, totals = collections.Counter(), collections.Counter()
    for sample in profile.samples:
        locations = dictionary.stack_table[sample.stack_index].location_indices
        value = sum(sample.values)
        selves[(names[locations[0]] or [None])[0]] += value
        for name in {name for at in locations for name in names[at]}:
            totals[name] += value
    named = {name: sums for name, sums in report(large).items() if not name.startswith("[")}
    assert len(named) > 5 and {name: (selves[name], totals[name]) for name in totals} == named
    assert selves.total() == as_json("report", large)["total"]
    [binary] = as_json("info", large)["binaries"]
    assert attributes(dictionary, dictionary.mapping_table[1].attribute_indices) == {
        "process.executable.build_id.gnu": binary["build_id"]
    }


def test_sums_have_no_timestamps(tmp_path):
    (tmp_path / "file").write_text("p;a 3\np;[broken] 2\np;a 4\np;b 1\n")
    _, profile, dictionary = decode(tmp_path / "file")
    stacks = [len(dictionary.stack_table[s.stack_index].location_indices) for s in profile.samples]
    assert [list(sample.values) for sample in profile.samples] == [[7], [2], [1]]
    assert stacks == [1, 0, 1] and not any(s.timestamps_unix_nano for s in profile.samples)
