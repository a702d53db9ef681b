"""A real public market to try: the cars on the motor policies of one French insurer."""

import hashlib
import warnings
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from urllib.request import urlopen

import polars as pl

from gap_core.errors import DesignGapError, InputError
from gap_core.io.text_files import refusing_unreadable
from gap_core.io.write import write_table

URL = (
    "https://raw.githubusercontent.com/dutangc/CASdatasets/"
    "dbac69aca3dc8dc872a744e20b94c60c06cbd440/data/pg17trainpol.rda"
)
SHA256 = "7b0010b021215cf48cdeeccf1f10d44d2d9f9e4f5b60b28d3704cbf1af373a7b"
CREDIT = (
    "Motor policies of one French insurer: the table pg17trainpol of the R package CASdatasets 1.2-1, by "
    "Christophe Dutang and Arthur Charpentier, under the GNU GPL, version 2 or later. It records which car "
    "each client owned, not its purchase."
)
OLDEST_CAR = 15
FEWEST_POLICIES = 20
_MOST_BYTES = 2**24

MARKET_FILE = f'''\
# Source: {URL}
# Kept: cars up to {OLDEST_CAR} years old, of models with at least {FEWEST_POLICIES} such policies.
# Left out: the cover and the policy's age, both of which follow from the car.
# A model's specifications are the medians over its policies; the source's zeros for unknown are blank.
name = "french-cars"
description = "{CREDIT}"
purchases = "policies.parquet"
design_id = ["make", "model"]
design_columns = ["price_eur", "power_hp", "engine_cc", "top_speed_kmh", "weight_kg", "fuel", "commercial"]
buyer_id = "client"
price = "price_eur"
brand = "make"
'''


def download(url: str) -> bytes:
    try:
        with urlopen(url, timeout=30) as response:
            return response.read(_MOST_BYTES)
    except (OSError, HTTPException) as error:
        raise DesignGapError(
            f"{url} could not be downloaded ({error}). Fetch it another way, and give it with --from FILE."
        ) from None


def read_r_table(content: bytes) -> pl.DataFrame:
    import rdata

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unknown (encoding|file type)")
        return pl.from_pandas(rdata.read_rda(BytesIO(content))["pg17trainpol"])


def tidy(raw: pl.DataFrame) -> pl.DataFrame:
    """Return the publisher's table with readable names, blanks for its zeros, and no column that leaks the car."""

    def text(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.String).str.strip_chars().replace("", None)

    def known(name: str) -> pl.Expr:
        return pl.col(name).replace(0, None)

    second_driver = text("drv_drv2") == "Yes"
    policies = raw.filter(pl.col("vh_age") <= OLDEST_CAR).select(
        client=text("id_client"),
        make=text("vh_make"),
        model=text("vh_model"),
        price_eur=known("vh_value"),
        power_hp=known("vh_din"),
        engine_cc=known("vh_cyl"),
        top_speed_kmh=known("vh_speed"),
        weight_kg=known("vh_weight"),
        fuel=text("vh_fuel"),
        commercial=text("vh_type") == "Commercial",
        age="drv_age1",
        sex=text("drv_sex1"),
        licence_years="drv_age_lic1",
        second_driver=second_driver,
        second_driver_age=pl.when(second_driver).then(known("drv_age2")),
        second_driver_sex=pl.when(second_driver).then(text("drv_sex2")),
        second_driver_licence_years=pl.when(second_driver).then(known("drv_age_lic2")),
        usage=text("pol_usage"),
        bonus_malus="pol_bonus",
        customer_years="pol_duration",
        pay_frequency=text("pol_pay_freq"),
        pay_as_you_drive=text("pol_payd") == "Yes",
        department_code=text("pol_insee_code").str.slice(0, 2),
    )
    return policies.filter(pl.len().over("make", "model") >= FEWEST_POLICIES)


def write_french_cars(folder: Path, source: Path | None = None) -> Path:
    """Write the market from the publisher's file, or a copy of it, and return the market file's path.

    A file that is there already may have been edited, and stays.
    """
    if source is None:
        content = download(URL)
    else:
        source = source / "pg17trainpol.rda" if source.is_dir() else source
        with refusing_unreadable(source), source.open("rb") as file:
            content = file.read(_MOST_BYTES)
    if (found := hashlib.sha256(content).hexdigest()) != SHA256:
        raise InputError(
            f"{source or 'The download'} is not the publisher's pg17trainpol.rda: its SHA-256 is {found}, "
            f"not {SHA256}. Fetch {URL} again, and give it with --from FILE."
        )
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "policies.parquet").exists():
        write_table(tidy(read_r_table(content)), folder / "policies.parquet")
    path = folder / "market.toml"
    if not path.exists():
        path.write_text(MARKET_FILE, encoding="utf-8")
    return path
