"""Bad values that only a shader can see, such as an index out of range.

The shader writes a code to the fault word of the thread that submitted it. That thread's next wait
raises the code's message.
"""

import zlib

BINDING = "fault"
WORD_BYTES = 4

_messages: dict[int, str] = {}


def fault_code(message: str) -> int:
    # The same in every process, so that cached pipelines stay valid.
    code = zlib.crc32(message.encode()) | 1
    _messages[code] = message
    return code


def fault_message(code: int) -> str:
    return _messages[code]
