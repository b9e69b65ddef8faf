"""Which input channels can be trusted: measures, then symptoms in one step, then faults that last."""

from srccount_rt.frontend.health.monitor import Health, HealthMonitor

__all__ = ["Health", "HealthMonitor"]
