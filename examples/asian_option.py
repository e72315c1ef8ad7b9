"""Prices a geometric Asian call by quasi-Monte Carlo. Only the price leaves the device."""

import math
from statistics import NormalDist

import numpy as np

from teleflop import Client

SPOT, STRIKE, RATE, VOLATILITY, YEARS = 100, 100, 0.05, 0.2, 1


def simulated_price(gpu, paths=2**20, steps=64):
    p, dt = gpu.pipeline(), YEARS / steps
    normals = p.random(shape=[paths, steps], generator="scrambled_sobol64", distribution="normal")
    moves = (RATE - VOLATILITY**2 / 2) * dt + VOLATILITY * math.sqrt(dt) * normals
    average = SPOT * np.exp(moves.cumsum(axis=1).mean(axis=1))
    return p.run(math.exp(-RATE * YEARS) * np.maximum(average - STRIKE, 0).mean())


def closed_form(steps=64):
    """The logarithm of the geometric average is normal."""
    mean = math.log(SPOT) + (RATE - VOLATILITY**2 / 2) * YEARS * (steps + 1) / (2 * steps)
    variance = VOLATILITY**2 * YEARS * (steps + 1) * (2 * steps + 1) / (6 * steps**2)
    d, cdf = (mean - math.log(STRIKE)) / math.sqrt(variance), NormalDist().cdf
    payoff = math.exp(mean + variance / 2) * cdf(d + math.sqrt(variance)) - STRIKE * cdf(d)
    return math.exp(-RATE * YEARS) * payoff


if __name__ == "__main__":
    print(f"simulated {simulated_price(Client()):.6f}, closed form {closed_form():.6f}")
