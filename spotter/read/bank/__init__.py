"""Reading degraded print in a known typeface with a bank of document image decoders."""

from spotter.read.bank.reader import BankReader

__all__ = ["BankReader"]
