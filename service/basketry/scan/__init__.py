"""Carries out a `ScanPlan`: from rows to encoded baskets."""
