"""Which channels are EEG. A trigger channel carries the answer, so it is never chosen."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from synapse.errors import InputError

EEG, TRIGGER, OTHER = "eeg", "trigger", "not EEG"
CHOSEN = "channels_chosen"  # in a trial's extra: the user asked for channels that are not EEG

_TRIGGER = re.compile(
    r"(eeg)?(sti|stim|stimulus|stimuli|stimulation|status|trig|trigger|trg|marker|mrk|event|ttl"
    r"|din|annotation)s?(channel|chan|ch|code|id|value|valueint|hardware|marker|in|input|line"
    r"|name|label|(?<!marker)type)?\d*"
)
_COUNTER = re.compile(r"(eeg|sample)?(counter|cnt|index)|sample(s|number|num|no|id|count)?")
# Each is sought among the words of a name, so "EOG left" and "LeftEOG" count, and "Fp1" cannot.
_BY_WORD = {
    "eye": r"[hvlrius]{0,2}eog\w*|[lr]oc|[lsiu]o[12]|eyes?|gaze\w*|pupil\w*|blinks?",
    "heart": r"e[ck]g\w*|ppg\w*|pleth\w*|pulse|bvp|hr|heart\w*|s[ap]o2",
    "muscle": r"[a-z]?emg\w*|chin|zygo\w*|corrugator|masseter",
    "motion": r"acc(el\w*|[xyz])?\d?|gyro?\w*|mag(netometer)?[xyz]?|mot|imu|quat\w*|[xyz]dir"
    r"|[ag][xyz]|pitch|roll|yaw|orientation",
    OTHER: r"aux\w*|misc\w*|resp\w*|gsr\w*|eda|temp\w*|erg\d|bat|batt\w*|counter|cnt|index|valid\w*"
    r"|interpolated|time\w*|\w*timestamp\w*|samples?|packet\w*|marker\w*|sync|photo\w*|audio"
    r"|analog|digital|cq|rawcq|hsi|imp(edance)?|quality|pow|delta|theta|alpha|beta|gamma"
    r"|breath\w*|airflow|thora\w*|abd\w*|skin|sc[lr]|light|diode|photic|mic(rophone)?|button\w*"
    r"|keyboard|joystick|vbat\w*|epoch|trial|label|class|target|condition|code",
}
_SITE = (
    r"([ip]?(n?fp|af|fc|ft|cp|tp|po|cb|aff|afp|ffc|fft|fcc|ftt|ccp|ttp|cpp|tpp|ppo|poo"
    r"|oi|[fctponiam])(z|\d{1,2})[hap]?'*|[bdeh]z|[lr]m|[lr]pa)"
)
_ELECTRODE = re.compile(
    rf"eeg.*|{_SITE}\.*([-:_ ]({_SITE}|ref|le|av[gr]?|car)|\s*[(\[]?[uµμ]v[)\]]?)?"
    r"|([b-h]|(exg[ _]?)?ch(an(nel)?)?|electrode)?[ _.-]?\d+"
)
# As MNE, BIDS and Lab Streaming Layer spell them.
_TYPES = {"eeg": EEG, "eog": "eye", "heog": "eye", "veog": "eye", "ecg": "heart", "emg": "muscle"}
_UNSTATED = ("", "n/a", "unknown", "signal", "data", "exg")
_NAMES_SHOWN = 300


class Channel(NamedTuple):
    name: str
    stated: str = ""  # the type that the file or its sidecar gives
    is_bad: bool = False


@lru_cache(maxsize=4096)
def is_trigger(name: str) -> bool:
    """Whether a name is such as ``stim``, ``STI 014``, ``Status``, ``Trigger`` or ``Marker0``."""
    return bool(_TRIGGER.fullmatch(re.sub(r"[\W_]", "", name).lower()))


def is_counter(name: str) -> bool:
    """Whether a name is such as ``Sample Index`` or ``COUNTER``."""
    return bool(_COUNTER.fullmatch(re.sub(r"[\W_]", "", name).lower()))


@lru_cache(maxsize=4096)
def kind_by_name(name: str) -> str | None:
    """What a channel is if its name rules out EEG, such as ``eye`` for ``VEOG``."""
    if is_trigger(name):
        return TRIGGER
    words = re.findall(r"[^\W_]+", name.casefold())
    words += ["".join(words), *map(str.lower, re.findall(r"[A-Z][a-z]{2,}|[A-Z]{3,}", name))]
    found = (k for k, word in _BY_WORD.items() if any(re.fullmatch(word, w) for w in words))
    return next(found, None)


def is_electrode(name: str) -> bool:
    """Whether a name is a 10-05 site, such as ``Cz`` or ``Fp1-A1``, or a numbered electrode."""
    return not kind_by_name(name) and bool(_ELECTRODE.fullmatch(name.strip().casefold()))


def kinds_of(channels: Sequence[Channel], markers: str | None = None) -> list[str]:
    """`EEG`, `TRIGGER` or another kind for each channel, by its stated type and then its name.

    Converters call every channel EEG, so a name such as ``VEOG`` overrules that. A name that says
    nothing is EEG only where no other channel is named as an electrode.
    """
    has_electrodes = any(is_electrode(c.name) and c.stated.lower() in (EEG, "") for c in channels)

    def kind(name: str, stated: str) -> str:
        if is_trigger(stated) or is_trigger(name) or name.casefold() == (markers or "").casefold():
            return TRIGGER
        if stated not in (EEG, *_UNSTATED):
            return _TYPES.get(stated) or kind_by_name(name) or OTHER
        is_eeg = stated == EEG or is_electrode(name) or not has_electrodes
        return kind_by_name(name) or (EEG if is_eeg else OTHER)

    return [kind(channel.name, channel.stated.strip().lower()) for channel in channels]


def describe_channels(taken: Sequence[str], left: Mapping[str, str]) -> str:
    """For the user. `left` gives the reason for each name."""
    by_reason = defaultdict(list)
    for name, reason in left.items():
        by_reason[reason].append(name)
    parts = [f"{_listed(names)} ({reason})" for reason, names in by_reason.items()]
    return f"Channels taken: {_listed(taken)}. Left out: {'; '.join(parts) or 'none'}."


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {more:,} more" * (more > 0)


def without_triggers(names: Sequence[str]) -> list[str]:
    return [name for name in names if not is_trigger(name)]


def eeg_rows(found: Sequence[str], wanted: Sequence[str], owner: str) -> list[int]:
    """Where each wanted channel is, in any letter case. With none wanted, all but the triggers."""
    if not wanted:
        if not (kept := [row for row, name in enumerate(found) if not is_trigger(name)]):
            raise no_eeg(owner, found)
        return kept
    if triggers := list(filter(is_trigger, wanted)):
        raise trigger_chosen(triggers[0])
    rows = {_key(name): row for row, name in enumerate(found)}
    rows |= {name.casefold(): row for row, name in enumerate(found)}
    places = [rows.get(name.casefold(), rows.get(_key(name), -1)) for name in wanted]
    if missing := [name for name, row in zip(wanted, places, strict=True) if row < 0]:
        raise InputError(
            f"{owner} lacks the channels {', '.join(missing)}. It has {_listed(found)}."
        )
    return places


def plain_name(name: str) -> str:
    """``AF3`` for Emotiv's ``EEG.AF3``, EDF's ``EEG AF3`` or Mind Monitor's ``RAW_AF3``."""
    return re.sub(r"(?i)^(eeg|raw)[._ ](?=[a-z])", "", name)


def _key(name: str) -> str:
    return plain_name(name).rstrip(".").casefold()


def no_eeg(owner: str, found: Sequence[str]) -> InputError:
    return InputError(
        f"{owner} has no EEG channels. It has {_listed(found)}. If some of those are EEG, name "
        "them with --channels."
    )


def trigger_chosen(name: str) -> InputError:
    return InputError(
        f"{name} is a trigger channel, which would tell the encoder what was shown. "
        "Leave it out of --channels."
    )
