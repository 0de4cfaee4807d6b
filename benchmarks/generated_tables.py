"""Tables of ordinary kinds, generated from how such tables arise.

Each generator takes a NumPy generator and returns a `Case`: the rows that a user would have, the
rows that they would then ask about, and the options that they would know to give. The target is
always the column "y". `ordinary.py` scores models on them.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

GENERATORS = {}


@dataclass
class Case:
    known: pd.DataFrame
    new: pd.DataFrame
    options: dict = field(default_factory=dict)
    units: np.ndarray | None = None  # New rows of one unit share their luck.


def generator(function):
    GENERATORS[function.__name__] = function
    return function


def first(table, n_known, **options):
    """The first rows are known, and the rest are more of the same."""
    return Case(table[:n_known], table[n_known:], options)


def until(table, column, share=0.8, **options):
    """The earlier rows are known, and the later ones are to be forecast."""
    is_known = table[column] <= table[column].quantile(share)
    new = table[~is_known]
    periods = pd.qcut(new[column], 8, labels=False)  # A forecast errs alike on days that are near.
    return Case(table[is_known], new, options, periods.to_numpy())


def names(prefix, numbers):
    return [f"{prefix}{number:03}" for number in numbers]


def zipf(rng, n_levels, n_rows):
    shares = 1 / np.arange(1, n_levels + 1)
    return rng.choice(n_levels, n_rows, p=shares / shares.sum())


def yes_or_no(rng, log_odds):
    return np.where(rng.random(len(log_odds)) < expit(log_odds), "yes", "no")


def panel(dates, n_series):
    index = pd.MultiIndex.from_product([dates, range(n_series)], names=["date", "series"])
    table = index.to_frame(index=False)
    days = (table.date - table.date.min()).dt.days.to_numpy()
    numbers = table.pop("series").to_numpy()
    return table.assign(store=names("S", numbers)), days, numbers


def season(dates):
    return np.sin(2 * np.pi * np.asarray(pd.DatetimeIndex(dates).day_of_year) / 365.25)


# Ledgers


@generator
def ledger_of_standing_orders(rng):
    payee = rng.integers(0, 150, 5000)
    account = rng.choice(["rent", "power", "software", "insurance", "travel"], 150)
    amount = rng.lognormal(4, 1, 150).round(2)
    table = pd.DataFrame({"payee": names("P", payee), "amount": amount[payee]})
    return first(table.assign(y=account[payee]), 2500)


@generator
def ledger_of_card_payments(rng):
    merchant = zipf(rng, 400, 7000)
    account = rng.choice(["food", "fuel", "office", "travel"], 400)[merchant]
    is_misbooked = rng.random(7000) < 0.03
    amount = rng.lognormal(rng.normal(3, 1, 400)[merchant], 0.5).round(2)
    table = pd.DataFrame({"merchant": names("M", merchant), "amount": amount})
    return first(table.assign(y=np.where(is_misbooked, "office", account)), 4000)


@generator
def price_list_by_product(rng):
    product = rng.integers(0, 200, 5000)
    table = pd.DataFrame({"product": names("SKU", product), "till": rng.integers(1, 9, 5000)})
    table["weight"] = rng.uniform(0.1, 5, 200).round(2)[product]
    return first(table.assign(y=rng.uniform(5, 200, 200).round(2)[product]), 2500)


@generator
def invoices(rng):
    table = pd.DataFrame({"quantity": rng.geometric(0.2, 5000)})
    table["unit_price"] = rng.lognormal(3, 0.7, 5000).round(2)
    table["discount"] = rng.choice([0, 0.05, 0.1, 0.2], 5000)
    total = table.quantity * table.unit_price * (1 - table.discount)
    return first(table.assign(y=total + rng.gamma(2, 5, 5000)), 3000)


@generator
def ledger_exported_twice(rng):
    table = pd.DataFrame({"amount": rng.lognormal(5, 1, 4000).round(2)})
    table["days_of_credit"] = rng.choice([14, 30, 60], 4000)
    table["balance"] = rng.normal(0, 2000, 4000).round(2)
    table["y"] = yes_or_no(rng, 0.6 * np.log(table.amount) - 3.5 - table.balance / 3000)
    return Case(pd.concat([table[:800]] * 2, ignore_index=True), table[800:])


@generator
def payments_with_oversampled_fraud(rng):
    """New rows are balanced in the same way, but are other payments."""

    def balanced(n_rows):
        table = pd.DataFrame(rng.normal(size=(n_rows, 6)).round(3)).add_prefix("v")
        table["y"] = yes_or_no(rng, table.v0 + table.v1 / 2 - 2.2)
        honest, fraud = table[table.y == "no"], table[table.y == "yes"]
        return pd.concat([honest, fraud.sample(len(honest), replace=True, random_state=rng)])

    known, new = balanced(1500), balanced(6000)
    return Case(known, new, units=new.index.to_numpy())


# Surveys


def respondents(rng, n_rows):
    table = pd.DataFrame({"age": rng.integers(18, 85, n_rows)})
    table["sex"] = rng.choice(["f", "m"], n_rows)
    table["region"] = rng.choice(names("R", range(8)), n_rows)
    table["degree"] = rng.random(n_rows) < 0.35
    return table


@generator
def survey_with_design_weights(rng):
    table = respondents(rng, 6000)
    table["w"] = rng.lognormal(7, 0.5, 6000).round()
    table["y"] = yes_or_no(rng, (table.age - 50) / 25 - table.degree + 0.3)
    return first(table, 1200, weight="w")


@generator
def survey_with_age_bands(rng):
    table = respondents(rng, 6000)
    table["y"] = yes_or_no(rng, (table.age - 50) / 25 + (table.sex == "f") / 2)
    return first(table.assign(age=table.age // 15, w=rng.integers(1, 5, 6000)), 1000, weight="w")


@generator
def census_table_of_counts(rng):
    def people(n_rows):
        table = respondents(rng, n_rows)
        table["y"] = yes_or_no(rng, (table.age - 50) / 15 + table.degree * (table.sex == "f"))
        return table.assign(age=table.age // 20)

    counts = people(20_000).value_counts().rename("n").reset_index()
    return Case(counts, people(10_000).assign(n=1), {"weight": "n"})


@generator
def questionnaire(rng):
    trait = rng.normal(size=(4000, 3))
    answers = trait[:, np.arange(30) % 3] + rng.normal(size=(4000, 30))
    table = pd.DataFrame(np.clip(np.rint(3 + answers), 1, 5).astype(int)).add_prefix("q")
    return first(table.assign(y=50 + trait @ [6, -4, 0] + rng.normal(0, 5, 4000)), 500)


@generator
def household_incomes(rng):
    table = respondents(rng, 8000).assign(hours=rng.normal(38, 8, 8000).round())
    level = 9.5 + 0.5 * table.degree - ((table.age - 50) / 40) ** 2 + table.hours / 50
    return first(table.assign(y=rng.lognormal(level, 0.6).round()), 3000)


@generator
def patients_with_several_visits(rng):
    patient = np.repeat(np.arange(900), 6)
    table = respondents(rng, 900).iloc[patient].assign(patient=patient)
    table["dose"] = rng.choice([0, 5, 10, 20], 5400)
    own = rng.normal(0, 8, 900)[patient]
    table["y"] = 110 + table.age / 2 - table.dose * 0.6 + own + rng.normal(0, 5, 5400)
    return Case(table[:1200], table[1200:], {"group": "patient"}, patient[1200:])


# Panels and series


@generator
def daily_sales_that_grow(rng):
    table = pd.DataFrame({"date": pd.date_range("2020-03-01", periods=1300)})
    table["offer"] = rng.random(1300) < 0.1
    level = 0.3 * (table.date.dt.day_of_week > 4) + 0.2 * season(table.date) + 0.3 * table.offer
    return until(table.assign(y=rng.poisson(90 * np.exp(level + np.arange(1300) / 2000))), "date")


@generator
def stores_of_many_sizes(rng):
    table, _, store = panel(pd.date_range("2020-01-05", periods=190, freq="W"), 25)
    level = rng.lognormal(6, 1.8, 25)[store] * (1 + 0.15 * season(table.date))
    return until(table.assign(y=level * rng.lognormal(0, 0.1, len(table))), "date", time="date")


@generator
def stores_with_their_own_trends(rng):
    table, days, store = panel(pd.date_range("2020-01-05", periods=200, freq="W"), 12)
    level = rng.uniform(400, 900, 12)[store] + rng.normal(0, 0.12, 12)[store] * days
    return until(table.assign(y=level + rng.normal(0, 15, len(table))), "date", time="date")


@generator
def chain_that_opens_stores(rng):
    table, days, store = panel(pd.date_range("2020-01-05", periods=200, freq="W"), 20)
    table["y"] = (300 + 30 * store) * rng.normal(1, 0.06, len(table))
    return until(table[days >= 45 * store - 100], "date")


@generator
def subscribers_that_level_off(rng):
    days = np.arange(1100)
    table = pd.DataFrame({"date": pd.date_range("2021-06-01", periods=1100)})
    return until(table.assign(y=5000 * expit((days - 350) / 110) + rng.normal(0, 60, 1100)), "date")


@generator
def heating_demand(rng):
    table = pd.DataFrame({"date": pd.date_range("2019-01-01", periods=1400)})
    table["temperature"] = (10 + 9 * season(table.date) + rng.normal(0, 3, 1400)).round(1)
    demand = 200 + 25 * np.maximum(15 - table.temperature, 0) + rng.normal(0, 20, 1400)
    return until(table.assign(y=demand - 40 * (table.date.dt.day_of_week > 4)), "date")


@generator
def hotel_bookings(rng):
    arrival = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 1000, 5000), "D")
    nights, room = rng.geometric(0.3, 5000), rng.choice(["single", "double"], 5000)
    table = pd.DataFrame({"arrival": arrival, "departure": arrival + pd.to_timedelta(nights, "D")})
    bill = nights * np.where(room == "single", 80, 110) + rng.normal(0, 25, 5000)
    return first(table.assign(room=room, y=bill), 2500)


# Sensors and experiments


@generator
def meter_readings(rng):
    used = rng.gamma(4, 60, 4000).round()
    table = pd.DataFrame({"previous": rng.lognormal(10, 0.8, 4000).round()})
    table["current"] = table.previous + used
    table["tariff"] = rng.choice(["flat", "night"], 4000)
    bill = 12 + used * np.where(table.tariff == "flat", 0.3, 0.24) + rng.normal(0, 2, 4000)
    return first(table.assign(y=bill), 2000)


@generator
def spectra(rng):
    amounts, channels = rng.uniform(0, 1, (2400, 6)), np.linspace(0, 1, 80)
    peaks = np.exp(-(((channels - rng.uniform(0, 1, (6, 1))) / 0.15) ** 2))
    table = pd.DataFrame(amounts @ peaks + rng.normal(0, 0.003, (2400, 80))).add_prefix("nm")
    return first(table.assign(y=amounts[:, 0]), 400)


@generator
def many_small_effects(rng):
    table = pd.DataFrame(rng.binomial(2, 0.3, (3000, 150))).add_prefix("marker")
    return first(table.assign(y=table @ rng.normal(size=150) + rng.normal(0, 2, 3000)), 700)


@generator
def pressure_drop_alarm(rng):
    drop = rng.gamma(3, 0.4, 5000)
    table = pd.DataFrame({"inlet": rng.uniform(100, 900, 5000), "flow": rng.normal(9, 2, 5000)})
    table["outlet"] = table.inlet - drop
    return first(table.assign(y=yes_or_no(rng, 5 * (drop - 1.5))), 2000)


@generator
def sensor_with_glitches(rng):
    table = pd.DataFrame(rng.normal(20, 4, (5000, 4)).round(2), columns=[*"abcd"])
    table["y"] = table.a + 0.5 * table.b - 0.02 * table.c**2 + rng.normal(0, 1, 5000)
    table["a"] = table.a.mask(rng.random(5000) < 0.002, 65535)
    return first(table.assign(b=table.b.mask(rng.random(5000) < 0.05)), 2000)


@generator
def frequency_sweep(rng):
    def sweep():
        table = pd.DataFrame({"hertz": np.arange(1, 601), "damper": rng.choice(["on", "off"], 600)})
        width = np.where(table.damper == "on", 70, 40)
        gain = 400 / width / np.hypot(1, (table.hertz - 250) / width)
        return table.assign(y=gain + rng.normal(0, 0.2, 600))

    return Case(sweep(), pd.concat([sweep() for _ in range(4)]))


@generator
def replicated_factorial_design(rng):
    def runs(replicates):
        levels = [[150, 175, 200], [1, 2, 4], ["A", "B", "C"], [0, 1]]
        grid = pd.MultiIndex.from_product(levels, names=["heat", "hours", "catalyst", "stirred"])
        table = pd.concat([grid.to_frame(index=False)] * replicates, ignore_index=True)
        level = table.heat / 5 + 6 * np.log2(table.hours) * (table.catalyst != "C")
        return table.assign(y=(level + 3 * table.stirred + rng.normal(0, 2, len(table))).round())

    return Case(runs(5), runs(40))


# Claims


def policies(rng, n_rows):
    table = pd.DataFrame({"age": rng.integers(18, 80, n_rows)})
    table["power"] = rng.integers(4, 15, n_rows)
    table["area"] = rng.choice([*"ABCDEF"], n_rows)
    table["years"] = rng.uniform(0.05, 1, n_rows).round(2)
    rate = 0.15 * np.exp(0.8 * (table.age < 26) + (table.power - 8) / 10 + (table.area > "D") / 2)
    return table, rng.poisson(rate * table.years)


@generator
def claim_counts(rng):
    table, claims = policies(rng, 30_000)
    return first(table.assign(y=claims), 10_000, exposure="years")


@generator
def claim_costs(rng):
    table, claims = policies(rng, 30_000)
    return first(table.assign(y=rng.gamma(1.5 * claims, 1200).round()), 10_000, exposure="years")


@generator
def claims_with_total_losses(rng):
    table = pd.DataFrame({"insured": rng.choice([100_000, 200_000, 400_000], 24_000)})
    table["cause"] = rng.choice(["water", "theft", "fire"], 24_000, p=[0.6, 0.3, 0.1])
    is_total = (table.cause == "fire") & (rng.random(24_000) < 0.06)
    ordinary = rng.gamma(2, 900, 24_000).round()
    return first(table.assign(y=np.where(is_total, table.insured, ordinary)), 4000)


@generator
def hospital_bills(rng):
    ward = rng.integers(0, 15, 9000)
    table = pd.DataFrame({"ward": names("W", ward), "days": rng.geometric(0.25, 9000)})
    table["age"] = rng.integers(0, 95, 9000)
    daily = rng.lognormal(6, 1.2, 15)[ward]
    return first(table.assign(y=(daily * table.days * rng.gamma(8, 1 / 8, 9000)).round()), 3000)


# Logs


@generator
def pages_by_address(rng):
    section = rng.choice(["sport", "money", "travel", "science"], 3000)
    urls = [f"https://example.org/{s}/{n}" for n, s in enumerate(section, start=40_000)]
    table = pd.DataFrame({"url": urls, "words": rng.integers(200, 2000, 3000)})
    return first(table.assign(y=yes_or_no(rng, np.where(section < "sp", 3.0, -3.0))), 1000)


@generator
def customers_sorted_by_outcome(rng):
    def export(n_rows):
        table = respondents(rng, n_rows)
        table["y"] = yes_or_no(rng, (40 - table.age) / 20)
        return table.sort_values("y").assign(record=np.arange(1, n_rows + 1))

    return Case(export(1000), export(3000).assign(record=lambda table: table.record + 1000))


def mixed_table(n_rows, n_categories=3, n_levels=12):
    """X and y of any size, for timing: twelve numbers and some categories."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 12))).add_prefix("x")
    y = X.x0 * X.x1 + np.sin(2 * X.x2) + rng.normal(size=n_rows) / 2
    for c in range(n_categories):
        codes = rng.integers(0, n_levels, n_rows)
        X[f"c{c}"] = [f"level {code}" for code in codes]
        y += rng.normal(size=n_levels)[codes] / 2
    return X, y
