"""The desk in a browser: several reviewers, a proxy in between, and a connection that is lost."""

import re
from contextlib import closing, contextmanager

import httpx
import pytest
from conftest import ROOT, TOOTHACHE, workbook
from playwright.sync_api import expect
from serving import BLEACH, STRANGE, bearer, eventually, serving

from farz.desk import people
from farz.desk.opening import open_store

PAGE = ROOT / "src/farz/server/page"
FAILED_REQUESTS = ["Failed to load resource"]
expect.set_options(timeout=20_000)


class Desk:
    """A running service with users, and a browser."""

    def __init__(self, address, tokens, first_page):
        self.address, self.tokens, self.first_page = address, tokens, first_page
        self.api = httpx.Client(base_url=f"{address}v1/", headers=bearer(tokens["admin"]))

    def send(self, *texts):
        self.api.post(
            "predict", json={"texts": texts, "patients": [f"p-{text[-1]}" for text in texts]}
        ).raise_for_status()

    def decisions(self):
        return self.api.get("review/decisions").json()["decisions"]

    def page(self, user, english=True, **options):
        page = self.first_page.context.browser.new_context(**options).new_page()
        page.on("pageerror", lambda error: pytest.fail(str(error)))
        page.goto(self.address)
        if english:
            page.click("#language")
        page.fill("#token", self.tokens[user])
        page.press("#token", "Enter")
        expect(page.locator("nav")).to_be_visible()
        return page


@pytest.fixture
def open_desk(folder, tmp_path, page_of):
    @contextmanager
    def opened(*options):
        with closing(open_store(tmp_path / "q.db")) as store:
            roles = {"admin": "admin", "quick": "reviewer", "slow": "reviewer", "app": "client"}
            tokens = {name: people.add_user(store, name, role, "tests") for name, role in roles.items()}
        options = "--review-db", tmp_path / "q.db", "--spot-checks", 0, *options
        with serving(folder, *options) as (address, _), page_of(address, FAILED_REQUESTS) as page:
            yield Desk(address, tokens, page)

    return opened


@pytest.fixture
def desk(open_desk):
    with open_desk() as opened:
        yield opened


def strange(count):
    return [f"{STRANGE} {number}" for number in range(1, count + 1)]


def ready(page, text=None):
    """Wait until the question on the screen takes a decision."""
    if text:
        expect(page.locator("#item-text")).to_have_text(text)
    expect(page.locator("#choices button").first).to_be_enabled()


def is_on_screen(locator):
    expect(locator).to_be_in_viewport()
    return True


def test_reviewers_at_different_speeds_never_collide(desk):
    desk.send(*(texts := strange(5)))
    slow = desk.page("slow")
    ready(slow, texts[0])
    quick = desk.page("quick")
    for text in texts[1:]:
        ready(quick, text)
        quick.keyboard.press("1")
    expect(quick.locator("#no-item")).to_contain_text("open with others")
    slow.keyboard.press("1")
    expect(slow.locator(".notice.done")).to_contain_text("Saved")
    assert [(one["number"], one["decided_by"]) for one in desk.decisions()] == [
        *((number, "quick") for number in range(2, 6)),
        (1, "slow"),
    ]
    desk.send(BLEACH)  # an empty desk fills by itself
    eventually(lambda: sum(page.locator("#item-reason.urgent").count() for page in (slow, quick)) == 1)


def test_a_question_returns_from_one_who_walked_away_and_stays_with_one_who_reads(open_desk):
    with open_desk("--hold-seconds", 5) as desk:
        desk.send(*(texts := strange(2)))
        away = desk.page("slow")
        ready(away, texts[0])
        reading = desk.page("quick")
        expect(reading.locator("#item-text")).to_have_text(texts[1])
        for _ in range(28):
            reading.keyboard.press("Shift")
            reading.wait_for_timeout(250)
        expect(away.locator("#no-item")).to_contain_text("while you were away")
        assert STRANGE not in away.content()
        assert [item["held_by"] for item in desk.api.get("review").json()["items"]] == [None, "quick"]
        away.keyboard.press("n")
        ready(away, texts[0])


def test_the_keys_decide_only_what_was_seen_and_meant(desk):
    desk.send(*(texts := [f"{STRANGE} " * 400 + "1", f"Panadol {STRANGE} " * 400 + "2", f"{STRANGE} 3"]))
    page = desk.page("quick")
    ready(page, texts[0])
    page.locator("#item-text").evaluate("text => text.scrollTop = 9999")
    page.evaluate("""() => new MutationObserver((_, watch) => {  // a second press, just as the next question shows
        document.getElementById("item").dispatchEvent(new KeyboardEvent("keydown", {code: "Digit1", bubbles: true}));
        watch.disconnect();
    }).observe(document.getElementById("item-text"), {characterData: true, subtree: true})""")
    page.keyboard.press("1")
    ready(page, texts[1])
    assert page.locator("#item-text").evaluate("text => [text.scrollTop, text.dir]") == [0, "rtl"]
    for key in ("0", "2", "Enter", "Escape", "s"):
        page.keyboard.press(key)
    ready(page, texts[2])
    assert len(desk.decisions()) == 1
    for key, text in (("u", texts[1]), ("1", texts[2]), ("u", texts[1]), ("s", texts[2])):
        page.keyboard.press(key)
        ready(page, text)
    page.keyboard.press("0")
    page.keyboard.insert_text("بيطري")
    for key in ("Enter", "Tab", "Enter"):  # a new class must be confirmed
        page.keyboard.press(key)
    page.click("#unskip")
    ready(page, texts[1])
    page.keyboard.press("0")
    page.keyboard.insert_text("بيطر")
    expect(page.locator("[aria-selected=true]")).to_have_text("بيطري")
    page.keyboard.press("Enter")
    expect(page.locator("#no-item")).to_contain_text("No question is waiting")
    assert [one["label"] for one in desk.decisions()][2:] == [None, "بيطري", "بيطري"]


def test_an_emergency_is_announced_and_a_refusal_is_no_save(desk):
    desk.send(text := f"{STRANGE} " * 400)
    page = desk.page("slow", viewport={"width": 360, "height": 520}, has_touch=True, is_mobile=True)
    ready(page, text)
    desk.api.post("review/questions/1", json={"label": "عيون", "replace": True}).raise_for_status()
    page.locator("#choices button").first.tap()
    assert is_on_screen(page.get_by_text("has already been decided")) and not page.locator(".notice.done").count()
    desk.send(BLEACH)
    page.tap("#urgent-waiting button")
    expect(page.locator("#item-reason")).to_contain_text(re.compile("URGENT.*Poisoning.*Waiting for", re.DOTALL))


def answer_with(status, body="<html><h1>Bad Gateway</h1></html>"):
    return lambda route: route.fulfill(status=status, content_type="text/html", body=body)


def lose_the_reply(route):
    route.fetch()
    route.abort()


def test_a_proxys_pages_and_a_lost_connection_lose_and_double_nothing(desk):
    desk.send(*(texts := strange(2)))
    page = desk.page("slow", english=False)
    ready(page, texts[0])
    for trouble in (answer_with(502), answer_with(401), answer_with(200), lambda route: route.abort(), lose_the_reply):
        page.route("**/questions/1", trouble, times=1)
        page.keyboard.press("1")
        expect(failure := page.locator("#desk .notice.failed")).to_contain_text("فلم يتأكد شيء")
        assert not re.search("[A-Za-z]", failure.inner_text())
        ready(page, texts[0])
    page.keyboard.press("1")
    ready(page, texts[1])
    assert [one["action"] for one in desk.decisions()] == ["decided"]

    page.context.set_offline(True)
    assert is_on_screen(page.locator("#outage"))
    page.context.set_offline(False)
    expect(page.locator("#outage")).to_be_hidden()

    page.route("**/questions/2", lambda route: None)  # it hangs
    page.keyboard.press("1")
    expect(page.locator("#desk .notice.working")).to_be_visible()
    page.click("[data-tab=list]")
    expect(page.locator("#rows > li")).to_have_count(2)


def test_a_verdict_is_never_under_another_question(desk):
    page, late = desk.page("app"), []
    assert page.locator("nav button").all_inner_texts() == ["Question", "File", "Monitor"]

    def delay_some(route):
        is_late = (
            TOOTHACHE in route.request.post_data
            if "explain" in route.request.url
            else "عيني" in route.request.post_data
        )
        late.append(route) if is_late else route.continue_()

    page.route(re.compile("explain|predict"), delay_some)
    page.fill("#question", TOOTHACHE)
    page.click("#classify")
    expect(page.locator("#label")).to_have_text("أسنان")
    page.fill("#question", "عيني حمراء")
    expect(page.locator("#result")).to_be_hidden()
    page.click("#classify")
    page.fill("#question", BLEACH)
    page.click("#classify")
    expect(page.locator("#words")).to_have_text(BLEACH)
    for route in late:
        with page.expect_request_finished(lambda request, route=route: request == route.request):
            route.continue_()
    page.wait_for_timeout(200)
    assert len(late) == 2 and page.inner_text("#words") == BLEACH and "Urgent" in page.inner_text("#status")
    expect(page.locator("#queued")).to_contain_text("waits in the review queue")

    page.fill("#context-0", "3")
    page.press("#question", "Home")
    page.keyboard.insert_text("يا دكتور ")
    expect(page.locator("#context-0")).to_have_value("3")
    page.fill("#question", f"يا دكتور {BLEACH} أيضا")  # the whole text is replaced
    expect(page.locator("#context-0")).to_have_value("")


def test_erased_text_leaves_every_screen_and_a_revoked_token_takes_all_with_it(desk, cli, tmp_path):
    desk.send(*(texts := strange(3)))
    reviewer, reader, admin = desk.page("slow"), desk.page("admin"), desk.page("admin")
    ready(reviewer, texts[0])
    reader.click("[data-tab=list]")
    expect(reader.locator("#rows .text")).to_have_count(3)
    admin.click("[data-tab=admin]")
    admin.fill("#erase-value", "p-1")
    admin.click("#erase-many")
    admin.click("#yes")
    expect(admin.locator("#record")).to_contain_text("erased questions")
    expect(reviewer.locator("#desk .notice")).to_contain_text("has been erased")
    expect(reader.locator("#rows .text")).to_have_count(2)
    assert texts[0] not in reviewer.content() + reader.content()

    reviewer.keyboard.press("n")
    ready(reviewer, texts[1])
    cli("users", "remove", "slow", "--review-db", tmp_path / "q.db")
    expect(reviewer.locator("#sign-in")).to_contain_text("revoked")
    reader.click("#sign-out")
    for page in (reviewer, reader):
        assert STRANGE not in page.content() and page.evaluate("sessionStorage.token") is None
    reader.fill("#token", "رمز")
    reader.press("#token", "Enter")
    expect(reader.locator(".notice.failed")).to_contain_text("Latin letters")
    reader.reload()
    expect(reader.locator("#token")).to_be_visible()


def test_a_spot_check_is_blind_and_an_admin_corrects_it_in_the_list(open_desk):
    with open_desk("--spot-checks", 1) as desk:
        desk.send(TOOTHACHE)
        page = desk.page("quick")
        expect(page.locator("#item-reason")).to_contain_text("Spot check")
        assert page.locator("#choices, [aria-selected=true]").count() == 0
        page.get_by_role("option", name="عيون").click()
        expect(page.locator(".notice.done")).to_be_visible()
        admin = desk.page("admin")
        admin.click("[data-tab=list]")
        admin.fill("#filter-search", "اللثه")
        admin.press("#filter-search", "Enter")
        admin.click("[data-action=changeIt]")
        admin.keyboard.insert_text("اسن")
        admin.keyboard.press("Enter")
        expect(admin.locator(".decision")).to_have_text("أسنان")
        admin.click("[data-action=history]")
        expect(admin.locator(".events bdi")).to_have_text(["admin", "quick"])
        admin.click("[data-tab=monitor]")
        expect(admin.locator("#precision")).to_contain_text("too few spot checks")


def test_a_clerk_chooses_the_sheet_and_the_columns(desk, tmp_path):
    rows = [["التذكرة", "العنوان", "التفاصيل"], ["t-1", "ضرس", TOOTHACHE], ["t-2", "طفل", BLEACH]]
    path, page = workbook(tmp_path / "two.xlsx", rows[:2], rows), desk.page("app", english=False)
    page.click("[data-tab=file]")
    page.set_input_files("#upload", path)
    page.select_option("#sheet", "s1")
    expect(page.locator("#preview tr")).to_have_count(3)
    expect(page.locator(".notice.failed")).to_have_text("اختر عمود السؤال.")
    page.get_by_label("التفاصيل", exact=True).check()
    page.select_option("#id-column", "التذكرة")
    page.route("**/classify-file*", answer_with(200), times=1)
    page.click("#classify-file")
    expect(page.locator(".notice.failed")).to_contain_text("جهة غير الخدمة")
    with page.expect_download() as download:
        page.click("#classify-file")
    expect(page.locator(".notice.done")).to_contain_text("two-farz.xlsx")
    download.value.save_as(tmp_path / "out.xlsx")
    assert [item["id"] for item in desk.api.get("review").json()["items"]] == ["t-2"]
    workbook(path, rows)
    page.click("#classify-file")
    expect(page.locator(".notice.failed")).to_contain_text("تغيّر الملف")


def test_every_screen_is_in_one_language_and_fits_a_phone(desk):
    desk.send(STRANGE, BLEACH, TOOTHACHE)
    desk.api.post("review/questions/1", json={"label": "عيون"})
    page = desk.page("admin", english=False, viewport={"width": 340, "height": 700}, has_touch=True, is_mobile=True)
    own_words = """() => {
        const copy = document.querySelector("main").cloneNode(true);
        copy.querySelectorAll("bdi, kbd, .text, #filter-label").forEach(one => one.remove());
        return copy.textContent.replace(/\\u2068.*?\\u2069|Excel|CSV/g, "");
    }"""
    for foreign in ("[A-Za-z]", "[\u0621-\u064a]"):
        for tab in page.locator("nav button").all():
            tab.tap()
            expect(page.locator(".notice.working")).to_have_count(0)
            assert re.findall(f"{foreign}+", page.evaluate(own_words)) == []
            assert page.evaluate("document.documentElement.scrollWidth") <= 340
        page.click("#language")


def keys_of(name):
    return set(re.findall(r"^  (\w+): ", (PAGE / name).read_text("utf-8"), re.MULTILINE))


def test_the_page_has_words_for_all_that_it_says_and_for_every_error_code():
    scripts = "".join(path.read_text("utf-8") for path in PAGE.glob("*.js"))
    assert set(re.findall(r'\b(?:say|hint)\("(\w+)"', scripts)) <= keys_of("words.js")
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src/farz").rglob("*.py"))
    codes = set(re.findall(r'(?:TableError|StoreError|Refusal|Problem)\(\s*(?:\d+,\s*)?"(\w+)"', source))
    not_met_on_the_page = {"cursor_ahead", "no_file", "label_is_input", "unusable_labels"}
    assert codes - keys_of("failures.js") == not_met_on_the_page
