"""Runs once, before any script. It takes away what leads outside, and adds what scripts expect."""

import _imp
import _io
import builtins
import encodings  # noqa: F401 (Importing it lets `encode` and `decode` find the codecs.)
import sys
import time

import _native

KEPT_IN_SYS = """
    __name__ __doc__ __spec__ __loader__ __package__ _getframe _getframemodulename _clear_type_descriptors argv
    builtin_module_names byteorder exc_info exception exit flags float_info float_repr_style get_int_max_str_digits
    getdefaultencoding getfilesystemencodeerrors getfilesystemencoding getrecursionlimit getsizeof hash_info hexversion
    implementation int_info intern is_finalizing maxsize maxunicode meta_path modules set_int_max_str_digits
    setrecursionlimit stdin version version_info warnoptions
"""
KEPT_IN_TIME = """
    __name__ __doc__ _STRUCT_TM_ITEMS altzone asctime ctime daylight gmtime localtime mktime monotonic monotonic_ns
    perf_counter perf_counter_ns process_time sleep strftime strptime struct_time time time_ns timezone tzname
"""


def keep_only(members: dict[str, object], names: str) -> None:
    for name in members.keys() - names.split():
        del members[name]


def refuse(*arguments: object, **options: object) -> None:
    raise RuntimeError("Python here has no files, environment or network")


class FileIO:
    __init__ = refuse


keep_only(vars(sys), KEPT_IN_SYS)
keep_only(vars(time), KEPT_IN_TIME)
# The library does without the operating system on this platform.
vars(sys).update(platform="wasi", path=[], _stdlib_dir="library", unraisablehook=lambda failure: None)
vars(_io).update(open=refuse, open_code=refuse, FileIO=FileIO, StringIO=__import__("_string_io").StringIO)
vars(builtins).update(open=refuse, input=refuse, breakpoint=refuse, exit=sys.exit, quit=sys.exit)
vars(builtins).update(__dot__=_native.dot, __changing__=_native.changing, __return__=_native.finish)
# The first would make a trimmed module anew, and the second makes code from any bytes that it is given.
vars(_imp).update(create_builtin=refuse, get_frozen_object=_native.library_code)
vars(sys.modules["_sre"]).update(compile=__import__("_patterns").compile)
sys.setrecursionlimit(1000)
