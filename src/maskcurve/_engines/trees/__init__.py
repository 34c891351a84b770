"""The engine for trees, forests and boosted trees."""
