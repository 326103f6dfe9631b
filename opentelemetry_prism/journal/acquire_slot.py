"""Finding a slot to write in."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from opentelemetry_prism.journal.cursor import Address, Cursor, Position, Role
from opentelemetry_prism.journal.fingerprint import ensure_salt, fingerprint
from opentelemetry_prism.journal.format import NewerFormatError
from opentelemetry_prism.journal.lost import mark_settled, settle
from opentelemetry_prism.journal.reader import notice_newer_format
from opentelemetry_prism.journal.slots import FIRST_LOCAL_INDEX, DiskSlot, slot_name

# New spans queue behind whatever their slot still holds, so a larger backlog is left to adoption.
_MAX_INHERITED_BACKLOG = 512 << 10
# Release 0.1 knows no local slots, but its `flush --redirect` sends nothing that lies before the cursor.
_PAST_EVERY_SEGMENT = Cursor(Position(10**18))


def acquire_slot(directory: Path, addresses: Sequence[Address], *, local: bool = False) -> DiskSlot:
    """The first free slot that is bound to these destinations, or is local, locked and settled."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    salt = ensure_salt(directory)
    keys = {address.role: fingerprint(address, salt) for address in addresses}
    for index in count(FIRST_LOCAL_INDEX if local else 0):
        slot = DiskSlot(directory / slot_name(keys, index))
        slot.path.mkdir(mode=0o700, exist_ok=True)
        try:
            slot.check_format()  # Before locking too, which would add files to a newer slot.
            if slot.lock_all() and _has_room(slot):
                settle(slot)
                mark_settled(slot)  # Opens that cursor while the directory can be reached.
                for address in addresses:
                    slot.save_cursor(address.role, replace(slot.cursor(address.role), name=address.name))
                if local:
                    slot.save_cursor(Role.OTLP, _PAST_EVERY_SEGMENT)
                return slot
        except NewerFormatError as error:
            notice_newer_format(slot, error)
        except BaseException:
            slot.release()
            raise
        slot.release()
    raise AssertionError("unreachable")


def _has_room(slot: DiskSlot) -> bool:
    slot.check_format()
    return all(slot.bytes_after(slot.cursor(role).position) <= _MAX_INHERITED_BACKLOG for role in slot.keys)
