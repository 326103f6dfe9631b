"""Delivering what dead processes left. The cursor's lock keeps two adopters off the same backlog."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from opentelemetry_prism.export.batch_sender import BatchSender
from opentelemetry_prism.export.retry_policy import ACCEPTED, Answer, Verdict
from opentelemetry_prism.journal.cursor import Address, Role
from opentelemetry_prism.journal.fingerprint import fingerprint, read_salt
from opentelemetry_prism.journal.format import NewerFormatError
from opentelemetry_prism.journal.lost import is_settled, settle
from opentelemetry_prism.journal.reader import notice_newer_format
from opentelemetry_prism.journal.slots import DiskSlot, list_slots

# One slot's refused span must not hold up the others, nor an outage cost a request for each slot.
_MAX_REFUSING_SLOTS = 3
# Readers take the writer's lock for a moment, to see whether it is free.
_WRITER_LOCK_WAIT = 0.2


def orphans(directory: Path | None, address: Address, *, redirect: bool = False) -> list[DiskSlot]:
    """Slots that may owe this destination spans and have no live writer. `redirect` ignores the binding."""
    if directory is None:
        return []
    found = []
    with suppress(OSError):  # A journal that cannot be read has been reported by its writer.
        salt = read_salt(directory)
        key = salt and fingerprint(address, salt)
        for slot in list_slots(directory):
            bound = (redirect and address.role is Role.OTLP) or (key and slot.keys.get(address.role) == key)
            if bound and not slot.is_local and _may_owe(slot, address.role) and not slot.has_live_writer():
                found.append(slot)
    return found


def adopt(slots: list[DiskSlot], batch_sender: BatchSender, stop: Callable[[], bool]) -> Answer | None:
    """As `BatchSender.drain`, over these slots. One that another adopter has locked is left to it."""
    refusals: list[Answer] = []
    for slot in sorted(slots, key=lambda slot: slot.cursor(batch_sender.address.role).last_error_time or 0):
        answer = _adopt(slot, batch_sender, stop)
        if answer is None or answer.verdict not in (Verdict.ACCEPTED, Verdict.REFUSED, Verdict.SERVER_ERROR):
            return answer
        if answer.verdict is not Verdict.ACCEPTED:
            refusals.append(answer)
            if len(refusals) == _MAX_REFUSING_SLOTS:
                break
    return refusals[0] if refusals else ACCEPTED


def close_lost_spans(slot: DiskSlot) -> None:
    if not is_settled(slot):
        with suppress(OSError):  # On a full disk they stay open, and the ended spans still go.
            if slot.lock_writer(_WRITER_LOCK_WAIT):
                settle(slot)
        slot.release_writer()


def _may_owe(slot: DiskSlot, role: Role) -> bool:
    if slot.cursor(role).position >= slot.end() and is_settled(slot):
        return False
    try:
        slot.check_format()
    except NewerFormatError as error:
        notice_newer_format(slot, error)
        return False
    return bool(slot.segments())


def _adopt(slot: DiskSlot, batch_sender: BatchSender, stop: Callable[[], bool]) -> Answer | None:
    try:
        if not slot.lock_cursor(batch_sender.address.role):
            return ACCEPTED
        close_lost_spans(slot)
        return batch_sender.drain(slot, finished=True, stop=stop)
    except NewerFormatError as error:
        notice_newer_format(slot, error)
        return ACCEPTED
    except OSError as error:
        return Answer(Verdict.HOLD, f"the backlog in {slot.path.parent} cannot be used ({error.strerror})")
    finally:
        slot.release()
