"""Other libraries' learners, wrapped so that they take any table and report their rules."""

from rulemill.evaluate.peers.base import Peer, Plain
from rulemill.evaluate.peers.lists import C45, Ripper
from rulemill.evaluate.peers.sums import FastRiskScore, Figs, Mars, RuleFit, Sirus

__all__ = ["C45", "FastRiskScore", "Figs", "Mars", "Peer", "Plain", "Ripper", "RuleFit", "Sirus"]
