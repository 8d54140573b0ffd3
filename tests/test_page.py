from conftest import TEST, TRAIN, read_csv
from playwright.sync_api import expect
from serving import serving

QUESTION = "<img src=x onerror=alert(1)> قطتي عضتني في يدي"


def ask(page):
    page.fill("#question", "")
    page.fill("#question", QUESTION)
    page.press("#question", "Control+Enter")
    expect(page.locator("#words")).to_have_text(QUESTION)
    return page.inner_text("#label")


def test_ask_review_export_add_and_see_the_change(cli, plain_model, tmp_path, page_of):
    plain_model.save(folder := tmp_path / "model")
    options = "--review-db", tmp_path / "q.db", "--cases", TRAIN, "--coverage", 0.98
    with serving(folder, *options) as (address, _), page_of(address) as page:
        assert page.get_attribute("html", "dir") == "rtl"
        before = ask(page)
        expect(page.locator("#status")).to_contain_text(["عاجل: قد تكون حالة طارئة. يجب أن يراه شخص الآن. عضة أو لدغة"])
        page.click("[data-tab=review]")
        page.fill("#reviewer", "مراجع")
        page.press("#reviewer", "Enter")
        expect(page.locator("#item-text")).to_have_text(QUESTION)
        assert page.locator("img").count() == 0
        corrected = page.locator("#choices bdi").nth(1).inner_text()
        expect(page.locator("#choices button").first).to_be_enabled()
        page.keyboard.press("2")
        expect(page.locator("#item")).to_be_hidden()
        page.click("[data-tab=admin]")
        with page.expect_download() as download:
            page.click("#export")
        download.value.save_as(tmp_path / "decisions.xlsx")
        cli("add", folder, tmp_path / "decisions.xlsx", "--out", folder, "--force")
        page.click("#reload")
        expect(page.locator("#undo-reload")).to_be_visible()
        page.click("[data-tab=ask]")
        assert ask(page) == corrected != before


def test_sign_in_upload_and_english_on_a_phone(folder, tmp_path, page_of):
    with serving(folder, token="secret") as (address, _), page_of(address, allowed_errors=["401"]) as page:
        page.set_viewport_size({"width": 360, "height": 700})
        page.fill("#token", "secret")
        page.press("#token", "Enter")
        ask(page)
        page.click("#language")
        expect(page.locator("#status")).to_contain_text("Urgent")
        assert page.get_attribute("html", "dir") == "ltr"
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 360
        page.click("[data-tab=file]")
        page.set_input_files("#upload", TEST)
        with page.expect_download() as download:
            page.click("#classify-file")
        download.value.save_as(tmp_path / "out.csv")
    assert [row["id"] for row in read_csv(tmp_path / "out.csv")] == [row["id"] for row in read_csv(TEST)]


def test_the_built_in_model_shows_the_concepts_that_it_recognised(page_of):
    with serving("builtin") as (address, _), page_of(address) as page:
        page.fill("#question", "ليس عندي ألم في الأسنان، لكن ركبتي تؤلمني")
        page.press("#question", "Control+Enter")
        expect(page.locator("#concepts s")).to_have_text("الم في الاسنان")
        expect(page.locator("#label")).to_have_text("العظام")
        expect(page.locator("#similar")).to_be_hidden()
        page.click("#language")
        expect(page.locator("#concepts")).to_contain_text("Toothache (denied)")


def test_words_for_and_against_have_a_legend(folder, page_of):
    with serving(folder) as (address, _), page_of(address) as page:
        page.fill("#question", "ضرسي مكسور واللثة منتفخة وعيني حمراء")
        page.press("#question", "Control+Enter")
        expect(page.locator("#words mark.for").first).to_have_text("ضرسي")
        expect(page.locator("#words mark.against").first).to_have_text("وعيني")
        expect(page.locator("#legend mark")).to_have_text(["تؤيد هذا التخصص", "تعارضه"])
