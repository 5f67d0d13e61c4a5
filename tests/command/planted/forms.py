"""Writes a run in each form of record."""

import pickle

RMM_HEADER = "Thread,Time,Action,Pointer,Size,Stream"
FILES = {"train": "/home/user/train.py", "library": "/env/site-packages/torch/nn.py"}


def frames_of(site):
    line, library = site
    return [
        (library, FILES["library"], 100 + len(library)),
        ("main", FILES["train"], line),
    ]


def six_columns(index, event):
    action = {"fail": "allocate failure"}.get(event.action, event.action)
    time = f"12:{index // 60000:02}:{index % 60000 / 1000:09.6f}"
    return f"1,{time},{action},{event.address:#x},{event.size},0x0"


def device_free(case, event):
    is_before_intrusion = case.intrusion is not None and event is not case.run.failure
    return max(
        0, (case.total if is_before_intrusion else case.offered) - event.reserved
    )


def write_rmm(case, path):
    rows = (six_columns(*each) for each in enumerate(case.run.events))
    path.write_text("\n".join([RMM_HEADER, *rows]) + "\n")


def write_ours(case, path, names):
    """`names` is "stacks", "labels" or None."""
    rows = [f"{RMM_HEADER},Label,Reserved,Cap,DeviceFree,DeviceTotal,CallStack,Frames"]
    stacks = {}
    for index, event in enumerate(case.run.events):
        label, facts, stack = "", ",,,", ","
        if event.site and names == "labels":
            label = f"line {event.site[0]}"
        if event.site and names == "stacks":
            is_new = event.site not in stacks
            number = stacks.setdefault(event.site, len(stacks) + 1)
            listed = (
                f"{2 * number + depth}={function}^{file}^{line}^^0"
                for depth, (function, file, line) in enumerate(frames_of(event.site))
            )
            stack = f"{number},{'|'.join(listed) if is_new else ''}"
        if event.action == "fail":
            facts = f"{event.reserved},{case.cap or ''},{device_free(case, event)},{case.total}"
        rows.append(f"{six_columns(index, event)},{label},{facts},{stack}")
    path.write_text("\n".join(rows) + "\n")


def write_snapshot(case, path, start, keeps_older_frames):
    """The trace begins at event `start`, as when recording starts late or wraps round."""
    lists, live, trace = {None: []}, {}, []
    reserved = case.run.events[start - 1].reserved if start else 0
    for index, event in enumerate(case.run.events):
        if event.site not in lists:
            lists[event.site] = [
                dict(zip(("name", "filename", "line"), frame))
                for frame in frames_of(event.site)
            ]
        frames = lists[event.site if index >= start or keeps_older_frames else None]
        if event.action == "allocate":
            live[event.address] = event.size, frames
        elif event.action == "free":
            del live[event.address]
        if index < start:
            continue
        common = {
            "stream": 0,
            "time_us": 1_700_000_000_000_000 + 1000 * index,
            "frames": frames,
        }
        if event.reserved != reserved:
            action = "segment_alloc" if event.reserved > reserved else "segment_free"
            size = abs(event.reserved - reserved)
            trace.append({"action": action, "addr": 0, "size": size, **common})
            reserved = event.reserved
        common["size"] = event.size
        if event.action == "fail":
            trace.append(
                {"action": "oom", "device_free": device_free(case, event), **common}
            )
        else:
            actions = ["alloc"] if event.site else ["free_requested", "free_completed"]
            trace += (
                {"action": each, "addr": event.address, **common} for each in actions
            )
    blocks = [
        {"address": at, "size": size, "state": "active_allocated", "frames": frames}
        for at, (size, frames) in live.items()
    ]
    segment = {
        "device": 0,
        "address": 0,
        "total_size": reserved,
        "stream": 0,
        "blocks": blocks,
    }
    path.write_bytes(pickle.dumps({"segments": [segment], "device_traces": [trace]}))
