"""The migrations from version 1 of every artefact. No other code knows that format.

In version 1, a model, a study and a set of concepts were trees of nodes that named a class and its fields.
Such a tree refers to arrays by name, and price is the last column of both the tastes and the designs' vectors.
"""

from typing import Any

import numpy as np

from gap_core.data.designs import Designs
from gap_core.data.offers import Offers
from gap_core.data.tables import Table
from gap_core.storage.schema import COLUMN, Migration, Record

_DISTINCT_CONCEPTS = 30  # They were not counted. This is about what a search finds.


def _market(old: Record) -> Record:
    attributes, ids, bought = old["design_attributes"], old["design_ids"], old["choice"]
    columns = {each["name"]: old[f"designs/{each['name']}"] for each in attributes}
    dates = {name: old[name] for name in ("available_from", "available_until")}
    offers, choice_set = Offers.by_period(
        Designs.of(Table((), {}, len(ids)), ids, (old["available_from"], old["available_until"])),
        bought,
        old["period"],
    )
    return {
        "name": old["name"],
        "roles": _roles(old["roles"]),
        "designs": _table({"attributes": attributes, "columns": columns, "rows": len(ids)})
        | {"ids": ids, "costs": np.full(len(ids), np.nan)}
        | dates,
        "offers": _columns(choice_set=offers.choice_set, design=offers.design, price=offers.price),
        "buyers": {
            "attributes": _attributes(old["buyer_attributes"]),
            "files": old["buyer_files"],
            "rows": len(bought),
            **_columns(weight=old["weight"], key=old["buyer_key"]),
        },
        "choices": _columns(
            buyer=np.arange(len(bought), dtype=np.int32),
            choice_set=choice_set,
            design=bought,
            count=np.ones(len(bought), np.float32),
            rank=np.ones(len(bought), np.int8),
            period=old["period"],
        ),
        "notes": old["notes"],
        "history": None,
        "tasks": None,
    }


def _statistics(old: Record) -> Record:
    def described(columns: list[Record]) -> list[Record]:
        return [each | {"attribute": _attributes([each["attribute"]])[0]} for each in columns]

    buyers, designs = old["buyers"], old["designs"]
    return {
        "buyers": {"numbers": described(buyers["numbers"])}
        | {name: _attributes(buyers[name]) for name in ("one_hot", "embedded")},
        "designs": {"reals": described(designs["reals"]), "order": designs["order"]}
        | {name: _attributes(designs[name]) for name in ("binaries", "categories")},
        "conditions": None,
    }


def _model(stored: Record) -> Record:
    old = _plain(stored["parts"], stored)
    demand, feasibility = _PARTS[old["settings"]["method"]]
    return {
        "encoders": _statistics(stored["encoders"]),
        "settings": old["settings"] | {"price_elasticity": None, "hidden_tastes": False},
        "encoded_designs": old["designs"],
        "demand": demand(**old["choice"]),
        "hold_out_demand": old["scout"] and demand(**old["scout"]),
        "feasibility": feasibility(old["feasibility"]) | {"vae": _vae(old["vae"])},
        "thresholds": old["thresholds"],
        "training": stored["training"],
    }


def _feasibility(old: Record) -> Record:
    arrays = {name: old[name] for name in ("nll", "feasible")}
    return {"figures": {name: value for name, value in old.items() if name not in arrays}} | arrays


def _concepts(stored: Record) -> Record:
    old = _plain(stored, stored)
    old["counts"] |= {"distinct": _DISTINCT_CONCEPTS}
    return {"why_none": ""} | old | {name: _table(old[name]) for name in ("accepted", "wanted", "feasible")}


def _study(stored: Record) -> Record:
    old = _plain(stored, stored)
    arena, panel, dates = old["arena"], old["arena"]["panel"], old["arena"]["availability"]
    has_price = panel["scout_features"] is not None  # Only the default has a second model, and a price slope.

    def tastes(features: np.ndarray) -> Record:
        return dict(zip(("vectors", "price_slopes"), _without_price(features, has_price), strict=True))

    named = {"ids": arena["design_ids"], "available_from": dates["first"], "available_until": dates["last"]}
    market = {
        "roles": _roles(arena["roles"]),
        "line_ups": None,
        "outside_share": 0.0,
        "designs": _table(arena["designs"]) | named | {"costs": np.full(len(dates["first"]), np.nan)},
        "availability": _renamed(
            dates,
            first_periods="first",
            last_periods="last",
            proven_periods="proven_period",
            proven_designs="proven_design",
        ),
        "buyers": {
            "attributes": _table(panel["buyers"]),
            "weight": panel["weight"],
            "period": panel["period"],
            "region": COLUMN.write(np.zeros(len(panel["weight"]), np.int32)),
            "are_groups": False,
            "person": panel.get("person"),
            "tastes": tastes(panel["features"]),
            "hold_out_tastes": tastes(panel["scout_features"]) if has_price else None,
        },
        "counted_buyers": arena["rows"],
        "period": float(panel["period"][arena["rows"]].max()),
        "segment_share": arena["segment_share"],
        "past_offers": None,
    }
    return {"market": market, "gaps": _table(old["gaps"]), "distinct_concepts": _DISTINCT_CONCEPTS} | {
        name: old[name] for name in ("gap_shares", "market_size")
    }


def _metrics(old: Record) -> Record:
    return old | {
        "search": {"why_none": None} | old["search"],
        "data": old["data"]
        | {"split": old["data"]["split"] | {"second_choices": 0, "tasks": None}}
        | {"quantity": None, "knows_buyers": True, "history": None, "outside_share": 0.0}
        | dict.fromkeys(["tasks", "cost"]),
        "tastes": None,
        "backtest": old["backtest"] and _backtest(old["backtest"]),
        "gaps": [dict.fromkeys(["lift", "lift_low", "lift_high"]) | gap for gap in old["gaps"]],
        "across_splits": old["across_splits"] and _summary(old["across_splits"]),
    }


def _backtest(old: Record) -> Record:
    counts = {"distinct_designs": old["shares"]["count"], "offers": None, "launches": None}
    return old | {"shares": old["shares"] | counts, "later_periods": None, "tasks": None}


def _summary(old: Record) -> Record:
    """It kept only the means, so no split can be told of alone."""
    return old | {"lost_to_guess": [], "declared": [], "launches": None}


def _plain(node: Any, arrays: Record) -> Any:
    """Turn a tree of nodes into plain dictionaries, lists and arrays."""
    if isinstance(node, list):
        return [_plain(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "items" in node:
        return {name: _plain(item, arrays) for name, item in node["items"].items()}
    return arrays[node["tensor"] if "tensor" in node else node["array"]]


def _renamed(old: Record, /, **keys: str) -> Record:
    return {new: old[key] for new, key in keys.items()}


def _columns(**columns: np.ndarray) -> Record:
    return {name: COLUMN.write(values) for name, values in columns.items()}


def _roles(old: Record) -> Record:
    return old | {"better": {}} | dict.fromkeys(["quantity", "region", "cost", "margin", "tasks"])


def _attributes(old: list[Record]) -> list[Record]:
    return [{"unit": "", "option": "", "listed_in": ""} | each for each in old]


def _table(old: Record) -> Record:
    columns = {str(place): old["columns"][each["name"]] for place, each in enumerate(old["attributes"])}
    return {"attributes": _attributes(old["attributes"]), "rows": old["rows"], "columns": columns}


def _without_price(columns: np.ndarray, has_price: bool) -> tuple[np.ndarray, np.ndarray]:
    return (columns[:, :-1], columns[:, -1]) if has_price else (columns, np.zeros_like(columns[:, 0]))


def _tower(old: Record) -> Record:
    *hidden_biases, output_bias = old["biases"]
    weights = {f"{layer}.weight": weight for layer, weight in enumerate(old["layers"])}
    return _renamed(old, input_centre="centre", input_scale="scale", input_gate="gate") | {
        "hidden_widths": [len(bias) for bias in hidden_biases],
        "linear_path": {"weight": old["linear"], "bias": output_bias},
        "hidden_path": weights | {f"{layer}.bias": bias for layer, bias in enumerate(hidden_biases)},
    }


def _layout(old: Record) -> Record:
    return _renamed(
        old, reals="reals", binaries="binaries", column_attributes="owner", subjective="subjective"
    )


def _vae(old: Record) -> Record:
    towers = {name: _tower(old[name]) for name in ("encoder", "decoder")}
    return {"layout": _layout(old["layout"]), "heavy_tails": old["heavy_tails"]} | towers


def _regressions(old: Record) -> Record:
    """The sparse matrix was transposed, in no order, and could list a cell twice."""
    indices, cell = np.unique(old["sparse_index"][::-1], axis=1, return_inverse=True)
    values = np.bincount(cell.reshape(-1), old["sparse_weight"]).astype(np.float32)
    kept = _renamed(
        old, mean="mean", product_pairs="pairs", basis="basis", loadings="loadings", intercept="intercept"
    )
    return kept | {"sparse_indices": np.ascontiguousarray(indices), "sparse_values": values}


def _valuations(old: Record, has_price: bool) -> Record:
    vectors, premiums = _without_price(old["vectors"], has_price)
    kept = _renamed(old, constants="constants", constant_spreads="spread", copy_signatures="signature")
    zeros = np.zeros_like(old["constants"])
    # Nothing in this version had hidden tastes, and nothing that was kept was a copy.
    alone = {
        "hidden_utilities": zeros[:, None, None],
        "originals": np.full(len(zeros), -1),
        "likenesses": zeros,
    }
    return {"vectors": vectors, "price_premiums": premiums, "luck_spreads": zeros} | alone | kept


def _buyer_tower(old: Record, has_price: bool) -> Record:
    return {"embeddings": old["embeddings"], "tower": _tower(old["tower"]), "has_price_output": has_price}


def _appeal(old: Record) -> Record:
    kernel = _renamed(
        old["kernel"],
        column_attributes="owner",
        input_scale="base",
        log_relevances="log_relevance",
        log_sizes="log_sizes",
    )
    return _renamed(
        old,
        warp="warp",
        components="axes",
        whitening="whitening",
        coefficients="coefficients",
        inverse_cholesky="inverse_factor",
        interval_widening="widening",
    ) | {
        "kernel": kernel,
        "known_attributes": old["known"][0],
        "known_vectors": old["known"][1],
        "opening_coefficients": np.zeros_like(old["coefficients"]),
    }


def _default_demand(buyers: Record, demand: Record) -> Record:
    inputs, shift = demand["inputs"], demand["feature_shift"]
    price = {
        "regressions": _regressions(inputs["regressions"]),
        "column": int(inputs["price"].argmax()) if inputs["price"].any() else None,
        "log_price_per_unit": inputs["log_price_scale"],
        "worth_of_better": np.zeros(len(inputs["price"]), np.float32),
    }
    return {
        "kind": "default",
        "buyer_tower": _buyer_tower(buyers, has_price=True),
        "calibration": {"vector_shift": shift[:-1], "price_shift": float(shift[-1])},
        "new_designs": {
            "layout": _layout(inputs["layout"]),
            "price": price,
            "tower": _tower(demand["tower"]),
            "appeal": _appeal(demand["appeal"]),
            "hidden_tastes": None,
            "novelty": None,
            "drift_variance": 0.0,
            "variance_if_unknown": demand["unknown_variance"],
            "copy_distance": demand["copy_distance"],
        },
        "existing_designs": _valuations(demand["existing"], has_price=True),
        "existing_by_attributes": _valuations(demand["explained"], has_price=True),
        "log_exposures": np.zeros_like(demand["existing"]["constants"]),
        "mean_price_slope": demand["price_elasticity"],
        "own_price_slopes": np.full_like(demand["existing"]["constants"], demand["price_elasticity"]),
        "usual_own_price_slope": demand["price_elasticity"],
        "mean_price_slope_spread": demand["elasticity_spread"],
    }


def _paper_demand(buyers: Record, demand: Record) -> Record:
    return {
        "kind": "paper",
        "buyer_tower": _buyer_tower(buyers, has_price=False),
        "vae": _vae(demand["vae"]),
        "existing_designs": _valuations(demand["existing"], has_price=False),
        "utility_spread": demand["spread"],
    }


def _default_feasibility(old: Record) -> Record:
    layout = {"layout": _layout(old["layout"])}
    relations = _renamed(
        old,
        residual_scales="scale",
        logit_slopes="slope",
        logit_offsets="offset",
        marginal_logits="marginal",
        typical_surprises="typical",
    )
    # Version 1 knew of no ranges and no stacks.
    indices, edges = np.zeros(0, np.int64), np.zeros(0, np.float32)
    ranges = dict.fromkeys(("sides", "safe_edges", "lenient_edges", "feasible_edges"), edges)
    return {
        "kind": "default",
        "ranges": layout | ranges | {"levels": indices, "reals": indices, "is_label": np.zeros(0, bool)},
        "stacks": layout | {"options": indices, "precedents": np.zeros((1, 0), bool), "allowance": 0.0},
        "relations": relations | layout | {"regressions": _regressions(old["regressions"])},
        "pairings": old["pairings"] | layout,
    } | _renamed(
        old, least_values="low", greatest_values="high", residual_limits="residual_limit", gamma_1="threshold"
    )


def _paper_feasibility(old: Record) -> Record:
    return {"kind": "paper", "gamma_1": old["threshold"]}


_PARTS = {"best": (_default_demand, _default_feasibility), "paper": (_paper_demand, _paper_feasibility)}
MIGRATIONS: dict[tuple[str, int], Migration] = {
    ("market", 1): _market,
    ("statistics", 1): _statistics,
    ("model", 1): _model,
    ("feasibility", 1): _feasibility,
    ("concepts", 1): _concepts,
    ("study", 1): _study,
    ("metrics", 1): _metrics,
    ("summary", 1): _summary,
    ("split", 1): lambda old: old | {"task_side": np.zeros(0, np.int8)},
    # These hold what they held.
    **{(artefact, 1): dict for artefact in ("stamp", "registration", "hashes")},
}
