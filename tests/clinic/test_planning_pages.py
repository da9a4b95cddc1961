from playwright.sync_api import expect

from ifcurrent.testing import drain
from tests.clinic.office import PASSWORD
from tests.clinic.test_plans import book, day
from tests.support.browser import check_page, sign_in


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_illness_is_recorded_planned_refused_and_planned_again(office, live, page):
    book(office, "10:00", status="confirmed")
    book(office, "14:00", treatment="Scan")
    book(office, "14:00", 1, patient="Ann Ash")
    address = live(office.app)
    sign_in(page, address, "Sam", PASSWORD)
    page.goto(f"{address}/absences")
    page.get_by_label("First day").fill(day(office))
    press(page, "Record absence")
    expect(page.get_by_role("heading", name="It hits 3 appointments")).to_be_visible()
    check_page(page, "absence")

    page.get_by_text("More to weigh").click()
    page.get_by_label("Later days").fill("10")
    press(page, "Plan and review")
    expect(page.get_by_text("Looking for the best plan")).to_be_visible()
    drain(office.store)
    expect(page.get_by_role("heading", name="Before and after")).to_be_visible()

    book(office, "11:00", 1)
    press(page, "Apply plan")
    expect(page.get_by_role("alert")).to_contain_text("Sam booked Bob Beech")
    check_page(page, "plan-refused")

    press(page, "Re-plan")
    expect(page.get_by_text("Looking for the best plan")).to_be_visible()
    drain(office.store)
    press(page, "Apply plan")
    expect(page.get_by_role("status")).to_contain_text("applied by Sam")
    for path in ("plans", "absences"):
        page.goto(f"{address}/{path}")
        check_page(page, path)
