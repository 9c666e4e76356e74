"""Generate the sample files in data/ from a made-up grocery shop. Every run writes the same bytes."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

DATA = Path(__file__).resolve().parent.parent / "data"
BASKETS = 2000
ORDERS = 1500

# Each product's price, and its chance of being bought apart from any habit.
PRODUCTS = {
    "apples": (2.20, 0.10), "avocados": (1.90, 0.02), "baby wipes": (1.80, 0.005), "bacon": (3.10, 0.02),
    "bananas": (1.30, 0.14), "basil": (1.20, 0.01), "beer": (5.50, 0.05), "bread": (1.60, 0.16),
    "burger buns": (1.40, 0.005), "burgers": (4.20, 0.005), "butter": (2.40, 0.05), "carrots": (0.80, 0.05),
    "cat food": (4.60, 0.02), "cat litter": (5.20, 0.003), "cereal": (2.90, 0.03), "cheddar": (3.30, 0.06),
    "chicken": (5.40, 0.06), "chocolate": (1.70, 0.08), "coconut milk": (1.50, 0.005), "coffee": (4.80, 0.06),
    "cookies": (1.50, 0.04), "crackers": (1.40, 0.015), "cream": (1.30, 0.02), "crisps": (1.60, 0.05),
    "cucumber": (0.90, 0.03), "curry paste": (2.10, 0.004), "dish soap": (1.70, 0.03), "eggs": (2.60, 0.10),
    "flour": (1.20, 0.01), "garlic": (0.60, 0.03), "gin": (16.00, 0.005), "granola": (3.20, 0.01),
    "grapes": (2.30, 0.03), "ham": (2.70, 0.03), "ice cream": (3.60, 0.03), "jam": (2.00, 0.015),
    "ketchup": (2.20, 0.015), "lemons": (1.10, 0.02), "lettuce": (1.00, 0.03), "limes": (1.10, 0.01),
    "milk": (1.20, 0.22), "mozzarella": (1.40, 0.01), "nappies": (7.90, 0.004), "olive oil": (6.40, 0.02),
    "onions": (1.00, 0.06), "orange juice": (2.30, 0.06), "parmesan": (3.90, 0.01), "pasta": (1.10, 0.03),
    "potatoes": (1.70, 0.06), "red wine": (8.50, 0.03), "rice": (1.80, 0.03), "salmon": (6.20, 0.02),
    "salsa": (1.90, 0.005), "strawberries": (2.80, 0.03), "sugar": (1.10, 0.02), "tea": (2.50, 0.04),
    "toilet paper": (4.10, 0.06), "tomato sauce": (1.50, 0.015), "tomatoes": (1.60, 0.05),
    "tonic water": (1.20, 0.008), "tortilla chips": (1.70, 0.01), "yogurt": (1.40, 0.07),
}  # fmt: skip
SKUS = {product: f"{7 * number:04}" for number, product in enumerate(PRODUCTS, start=1)}
# By department and aisle.
SHELVES = {
    "fresh": {
        "fruit": "apples, avocados, bananas, grapes, lemons, limes, strawberries",
        "vegetables": "basil, carrots, cucumber, garlic, lettuce, onions, potatoes, tomatoes",
        "dairy": "butter, cream, eggs, ice cream, milk, yogurt",
        "cheese": "cheddar, mozzarella, parmesan",
        "meat and fish": "bacon, burgers, chicken, ham, salmon",
        "bakery": "bread, burger buns",
    },
    "cupboard": {
        "breakfast": "cereal, granola, jam",
        "cooking": "coconut milk, curry paste, flour, olive oil, pasta, rice, sugar",
        "sauces": "ketchup, salsa, tomato sauce",
        "snacks": "chocolate, cookies, crackers, crisps, tortilla chips",
    },
    "drinks": {"alcohol": "beer, gin, red wine", "soft drinks": "coffee, orange juice, tea, tonic water"},
    "home": {"baby": "baby wipes, nappies", "pets": "cat food, cat litter", "cleaning": "dish soap, toilet paper"},
}
COUNTRIES = ["France"] * 7 + ["Germany"] * 2 + ["Spain"]


class Habit(NamedTuple):
    """The chance that a shopper has an errand in mind, and then the chance of each product on it."""

    chance: float
    products: dict[str, float]


HABITS = [
    Habit(0.12, {"pasta": 0.95, "tomato sauce": 0.8, "parmesan": 0.55, "garlic": 0.25, "red wine": 0.2}),
    Habit(0.16, {"bread": 0.9, "butter": 0.7, "milk": 0.5, "jam": 0.35}),
    Habit(0.10, {"cereal": 0.9, "milk": 0.9, "bananas": 0.35}),
    Habit(0.07, {"bacon": 0.85, "eggs": 0.85, "bread": 0.4, "orange juice": 0.3}),
    Habit(0.05, {"flour": 0.9, "sugar": 0.75, "eggs": 0.65, "butter": 0.6}),
    Habit(0.05, {"curry paste": 0.85, "rice": 0.75, "coconut milk": 0.6, "chicken": 0.55}),
    Habit(0.05, {"burgers": 0.9, "burger buns": 0.85, "ketchup": 0.35, "beer": 0.35}),
    Habit(0.05, {"tortilla chips": 0.9, "salsa": 0.75, "avocados": 0.45, "limes": 0.25}),
    Habit(0.05, {"mozzarella": 0.85, "tomatoes": 0.85, "basil": 0.6, "olive oil": 0.2}),
    Habit(0.06, {"lettuce": 0.85, "cucumber": 0.7, "tomatoes": 0.65}),
    Habit(0.05, {"yogurt": 0.9, "granola": 0.7, "strawberries": 0.35}),
    Habit(0.04, {"cheddar": 0.8, "crackers": 0.75, "red wine": 0.5, "grapes": 0.4}),
    Habit(0.06, {"tea": 0.8, "cookies": 0.7, "milk": 0.5}),
    Habit(0.04, {"nappies": 0.9, "baby wipes": 0.8}),
    Habit(0.03, {"gin": 0.85, "tonic water": 0.9, "limes": 0.45}),
    Habit(0.03, {"cat food": 0.9, "cat litter": 0.6}),
]
# Only in orders up to the end of June, so that rules mined then fade when recounted on later ones.
FIRST_HALF_HABIT = Habit(0.12, {"strawberries": 0.9, "cream": 0.85})


def pick(random: Random, count: int) -> int:
    """Choose from range(count). Only Random.random() is promised to be the same in every Python version."""
    return int(random.random() * count)


def basket(random: Random, habits: Sequence[Habit]) -> list[str]:
    """Draw the products of one basket, never none, in no particular order."""
    products: list[str] = []
    while not products:
        chances = [(product, chance) for product, (_, chance) in PRODUCTS.items()]
        for habit in habits:
            if random.random() < habit.chance:
                chances += habit.products.items()
        products = list(dict.fromkeys(product for product, chance in chances if random.random() < chance))
    return sorted(products, key=lambda _: random.random())


def order_lines(random: Random) -> Iterator[Sequence[object]]:
    """Yield a header and a year of orders, with the blemishes of a real export."""
    yield "order", "date", "sku", "product", "quantity", "price", "country"
    for index in range(ORDERS):
        order = 10001 + index
        day = date(2026, 1, 1) + timedelta(days=index * 365 // ORDERS)
        country = COUNTRIES[pick(random, len(COUNTRIES))]
        products = basket(random, [*HABITS, FIRST_HALF_HABIT] if day.month <= 6 else HABITS)
        is_return = random.random() < 0.02
        for product in products[:2] if is_return else products:
            spelling = (product.upper(), product.title())[pick(random, 2)] if random.random() < 0.03 else product
            quantity = -1 if is_return else (1, 1, 1, 1, 2, 2, 3)[pick(random, 7)]
            yield order, day, SKUS[product], spelling, quantity, f"{PRODUCTS[product][0]:.2f}", country
        if not is_return and random.random() < (0.05 if country == "France" else 0.6):
            yield order, day, "POST", "postage", 1, "4.95", country


def product_lines() -> Iterator[Sequence[object]]:
    yield "sku", "name", "aisle", "department"
    yield from sorted(
        (SKUS[product], product, aisle, department)
        for department, aisles in SHELVES.items()
        for aisle, products in aisles.items()
        for product in products.split(", ")
    )


def write(name: str, lines: Iterable[Sequence[object]]) -> None:
    with (DATA / name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(lines)


def main() -> None:
    DATA.mkdir(exist_ok=True)
    random = Random(1)
    write("groceries.csv", (basket(random, HABITS) for _ in range(BASKETS)))
    write("orders.csv", order_lines(Random(2)))
    write("products.csv", product_lines())


if __name__ == "__main__":
    main()
