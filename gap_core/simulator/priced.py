"""A simulated car market of sales totals in which prices follow a quality that the tables do not show.

So sales seem to suffer less from a high price than they do. A factory's cost index moves prices and not demand,
which makes it an instrument. Most potential buyers buy nothing.
"""

import numpy as np
from scipy.special import logit

from gap_core.data.tables import BOOLEAN_LEVELS, Attribute, Table
from gap_core.simulator import engineering
from gap_core.simulator.engineering import Cars
from gap_core.simulator.priced_demand import FORMS, Demand, Form
from gap_core.simulator.priced_truth import PricedMarket
from gap_core.simulator.totals import market_of_totals

_SHOWN = ("brand", "body", "length_cm", "power_hp", "hybrid", "weight_kg", "litres_per_100km", "price")
ATTRIBUTES = tuple(each for each in engineering.ATTRIBUTES if each.name in _SHOWN)
ADVERTISED = Attribute("advertised", "binary", BOOLEAN_LEVELS)
COST_INDEX = Attribute("factory_cost_index", "real")

# A market draws its own from this range, so that no prior is right about them all.
ELASTICITIES = (-6.2, -2.3)
BUYING = 0.25  # the part of the potential buyers who buy, on average
TURNOVER = (
    0.125  # the part of the designs that are launched after the first period, and the part that are retired
)
FACTORIES = 12
PERSISTENCE = 0.7  # the correlation of a shock with that of the period before
# Quality is measured in log price, so it misleads a regression by a like proportion at any elasticity.
LASTING_QUALITY, QUALITY_SHOCK, PRICED_IN = 0.1, 0.06, 0.6
# In log cost, what the index does not explain. In log price, what quality does not, by design and by region.
COST_NOISE, PRICING_HABIT, REGIONAL_PRICES = 0.015, 0.05, 0.02
# The usual markup is off from the best one by a log factor in this range, so margins do not give the elasticity away.
MARKUP_ERRORS = (0.3, 0.6)
TASTE_SPREAD = 0.25  # in utility, of each body, of each brand, and of each brand in each region
ADVERTISED_PART, ADVERTISING_EFFECT = 0.15, 0.3


def simulate_priced_market(
    seed: int = 0,
    *,
    form: Form = "logit",
    periods: int = 24,
    regions: int = 4,
    designs: int = 40,
    instrument_strength: float = 0.05,
    inflation: float = 0.0,
    progress: float = 0.0,
) -> PricedMarket:
    """Draw a market. `instrument_strength` is the spread in log cost that the cost index causes.

    `inflation` raises every price and cost by that fraction each period. `progress` raises power and lowers fuel
    use likewise. Neither has any effect on choices, and neither changes the last period.
    """
    rng = np.random.default_rng([seed, FORMS.index(form)])
    shape = periods, regions, designs
    cars = engineering.build(rng.uniform(-0.7, 0.7, (designs, 2)), rng)
    on_sale = _careers(designs, periods, rng)
    elasticity = rng.uniform(*ELASTICITIES)
    demand = Demand.draw(form, cars, elasticity, rng)

    markup = np.exp(rng.choice([-1, 1]) * rng.uniform(*MARKUP_ERRORS)) / (-elasticity - 1)
    factory_shock = _shocks((periods, 1, FACTORIES), rng)[..., rng.integers(FACTORIES, size=designs)]
    cost_shock = instrument_strength * factory_shock + COST_NOISE * rng.normal(size=factory_shock.shape)
    cost = cars["price"] / (1 + markup) * np.exp(cost_shock)
    quality = LASTING_QUALITY * rng.normal(size=designs) + QUALITY_SHOCK * _shocks(shape, rng)
    price = _rule_of_thumb(cost, markup, quality, rng)

    advertised = rng.random(shape) < ADVERTISED_PART
    appeal = _lasting_appeal(demand, cars, regions, rng) + demand.slopes.mean() * quality
    appeal = np.where(on_sale, appeal + ADVERTISING_EFFECT * advertised, -np.inf)
    appeal += _constant(demand, appeal, price)
    shares = demand.shares(appeal, price)
    potential_buyers = 1000 * rng.integers(40, 120, regions)
    outcomes = np.append(shares, 1 - shares.sum(2, keepdims=True), 2)
    units = rng.multinomial(potential_buyers, outcomes)[..., :-1]

    until_last = np.arange(1.0 - periods, 1)[:, None, None]
    price_level, state_of_the_art = (1 + inflation) ** until_last, (1 + progress) ** until_last
    table = Table(ATTRIBUTES, {name: cars[name] for name in _SHOWN}, designs)
    improving = {
        table.attribute("power_hp"): (cars["power_hp"] * state_of_the_art).round(),
        table.attribute("litres_per_100km"): (cars["litres_per_100km"] / state_of_the_art).round(1),
    }
    market = market_of_totals(
        "priced",
        table,
        on_sale,
        units,
        (price * price_level).round(),
        regions=[f"Region {number:0{len(str(regions))}}" for number in range(1, regions + 1)]
        if regions > 1
        else None,
        potential_buyers=potential_buyers,
        cost=(cost * price_level).round(),
        specifications=improving if progress else None,
        conditions={ADVERTISED: advertised.astype(np.int8)},
        instruments={COST_INDEX: (np.exp(0.1 * factory_shock) * price_level).round(4)},
    )
    return PricedMarket(market, demand, appeal[-1], price[-1], potential_buyers)


def _careers(designs: int, periods: int, rng: np.random.Generator) -> np.ndarray:
    """Return when each design is on sale [periods, 1, D]. The first few are retired, and the last few launched."""
    changes = round(TURNOVER * designs) if periods > 1 else 0
    first, gone = np.zeros(designs), np.full(designs, periods)
    gone[:changes], first[designs - changes :] = rng.integers(1, periods, (2, changes))
    period = np.arange(periods)[:, None, None]
    return (first <= period) & (period < gone)


def _shocks(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Draw standard normal shocks that persist along the first axis."""
    shocks = rng.normal(size=shape)
    for period in range(1, len(shocks)):
        shocks[period] = PERSISTENCE * shocks[period - 1] + np.sqrt(1 - PERSISTENCE**2) * shocks[period]
    return shocks


def _rule_of_thumb(
    cost: np.ndarray, markup: float, quality: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return cost plus a markup that grows with quality, in whole tens."""
    _, regions, designs = quality.shape
    habit = PRICING_HABIT * rng.normal(size=designs) + REGIONAL_PRICES * rng.normal(size=(regions, 1))
    # The markup is scaled so that log price moves by about this much, and yet no price falls below its cost.
    nudge = PRICED_IN * quality + habit
    return 10 * np.ceil(cost * (1 + markup * np.exp(nudge * (1 + markup) / markup)) / 10)


def _lasting_appeal(demand: Demand, cars: Cars, regions: int, rng: np.random.Generator) -> np.ndarray:
    """Return [regions, D]. Attributes are worth their usual price, so that dear cars sell as well as cheap ones."""
    usual_price = cars["price"] / np.exp(engineering.price_premium(cars))
    brands = rng.normal(size=len(engineering.BRANDS)) + rng.normal(size=(regions, len(engineering.BRANDS)))
    liking = brands[:, cars["brand"]] + rng.normal(size=len(engineering.BODIES))[cars["body"]]
    return demand.slopes.mean() * demand.felt_price(usual_price) + TASTE_SPREAD * liking


def _constant(demand: Demand, appeal: np.ndarray, price: np.ndarray) -> float:
    """Return the appeal to add to every design so that about `BUYING` of the potential buyers buy."""
    constant = 0.0
    for _ in range(4):
        constant += logit(BUYING) - logit(demand.shares(appeal + constant, price).sum(2).mean())
    return constant
