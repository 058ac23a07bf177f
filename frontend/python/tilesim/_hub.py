"""Fetches a model's configs from Hugging Face into the cache that the simulator reads."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from . import _native
from ._native import InputError

_QUANTIZATION = "hf_quant_config.json"


def is_id(source: str) -> bool:
    """Whether this is OWNER/NAME, and not a mistyped file in a folder that exists."""
    return bool(
        re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII)
        and not source.lower().endswith((".json", ".toml"))
        and not Path(source).parent.exists()
    )


def models_in_study(path: str) -> Iterator[str]:
    # The program says what is wrong with a file.
    with suppress(InputError):
        for key, text in _native.read_document(path):
            if key.rpartition(".")[2] == "model":
                names = (name.strip() for name in text.split(","))
                yield from (name for name in names if not (Path(path).parent / name).parent.exists())


def fetch(source: str) -> None:
    """Does nothing unless `source` is an id that is not cached."""
    source = source.removesuffix(":mtp")
    if not is_id(source) or _native.is_cached(source):
        return
    import huggingface_hub as hub
    from huggingface_hub import errors

    try:
        url = hub.hf_hub_url(source, "config.json")
        # A download retries for a long time when there is no network; this asks once.
        hub.get_hf_file_metadata(url)
        # Model Optimizer describes its quantisation in a file of its own. That comes first, so that a cached
        # config never lacks it.
        with suppress(errors.EntryNotFoundError):
            hub.get_hf_file_metadata(hub.hf_hub_url(source, _QUANTIZATION))
            hub.hf_hub_download(source, _QUANTIZATION, cache_dir=_native.hub_cache())
        hub.hf_hub_download(source, "config.json", cache_dir=_native.hub_cache())
    except errors.HFValidationError as error:
        raise InputError(f"{source}: no such file or folder, and not a Hugging Face id") from error
    except errors.GatedRepoError as error:
        raise InputError(
            f"{source}: is gated on Hugging Face; accept its terms there, and log in with "
            "`hf auth login` or HF_TOKEN"
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(
            f"{source}: no such file or folder, and no such model on Hugging Face; "
            "a private one needs `hf auth login` or HF_TOKEN"
        ) from error
    except errors.OfflineModeIsEnabled as error:
        raise InputError(f"{source}: is not in the Hugging Face cache, and HF_HUB_OFFLINE is set") from error
    except Exception as error:  # The client's releases differ in their HTTP library, and so in these.
        if isinstance(error, errors.EntryNotFoundError) and not isinstance(error, FileNotFoundError):
            raise InputError(f"{source}: has no config.json on Hugging Face") from error
        reason = " ".join(str(error).split()) or type(error).__name__
        raise ConnectionError(
            f"{source}: is not in the Hugging Face cache, and its config.json could not be fetched: {reason}"
        ) from error
