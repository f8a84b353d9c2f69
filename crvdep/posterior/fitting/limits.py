"""The largest data that a fit takes."""

MOST_GROUPS = 300
MOST_EVENTS = 1_000_000
MOST_SPECIES = 20_000
MOST_OBSERVATIONS = 10_000_000


def require_groups(d: int, most: int = MOST_GROUPS) -> None:
    if d < 2:
        raise ValueError(f"dependence needs at least 2 groups, got {d}")
    if d > most:
        raise ValueError(f"a fit takes at most {most} groups, got {d:,}; merge some")


def require_events(total: float) -> None:
    if total == 0:
        raise ValueError(
            "there are no events, as when everybody is censored, so there is no rate to estimate"
        )
    if total > MOST_EVENTS:
        raise ValueError(f"a fit takes at most {MOST_EVENTS:,} events, got {total:,.0f}")
