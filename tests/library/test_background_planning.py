def test_the_planning_chore_loads_the_urls_before_it_takes_the_write_lock(site):
    loaded = site.python("""
import sys
from library.rollouts import planning
from library.models import App, Subscription

planning.refresh = lambda: print("autocontrol.urls" in sys.modules)
planning.refresh_in_background()
Subscription.objects.create(app=App.objects.create(package="com.example.demo"))
planning.refresh_in_background()
""")

    assert loaded.split() == ["False", "True"]
