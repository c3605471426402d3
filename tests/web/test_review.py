"""The editor, in Chromium, on saved transcripts."""

from playwright.sync_api import expect

from tests.media import path_of
from tests.web import browsing as user

TALK = user.transcript_of("My brother keeps a gardin here.", "A cat and a Catalan (cat).", "The last gardin line.")


def test_doubt_is_marked_and_a_correction_from_the_keyboard_keeps_the_other_words_times(page):
    user.open_saved(page, TALK)
    expect(page.locator(".segments mark")).to_have_text(["gardin", "gardin"])
    user.button(page, "Next doubt").press("Enter")
    page.keyboard.press("Control+a")
    page.keyboard.type("My brother keeps a garden here.\nOops")
    page.keyboard.press("Escape")
    page.keyboard.press("Alt+ArrowDown")
    expect(user.texts(page).last).to_be_focused()
    assert user.player_time(page) == 8
    expect(page.locator(".segments mark")).to_have_count(1)
    first, second, _ = user.downloaded_transcript(page).segments
    assert [(word.start, word.end) for word in first.words] == [(old.start, old.end) for old in TALK.segments[0].words]
    assert (first.words[4].word, second.text) == (" garden", TALK.segments[1].text)
    page.get_by_role("slider", name="Timeline").press("ArrowLeft")
    assert user.player_time(page) == 3


def test_times_are_checked_and_segments_are_moved_added_and_deleted(page):
    user.open_saved(page, TALK)
    rows = page.locator(".segments li")
    for wrong in ("soon", "0", "9:00", "7"):
        rows.first.get_by_label("End").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.locator(".segments input:invalid")).to_have_count(1)
    page.keyboard.press("Escape")
    rows.first.get_by_label("Start").fill("0:06,25")
    page.keyboard.press("Enter")
    user.button(rows.last, "Add a segment below").click()
    page.keyboard.type("Goodbye now.")
    user.button(rows.first, "Delete this segment").click()
    segments = user.downloaded_transcript(page).segments
    assert [(each.id, each.start, each.end) for each in segments] == [(0, 6.25, 7.75), (1, 8, 9), (2, 9, 11)]
    assert segments[0].words[0].start == 6.25 and [word.word for word in segments[2].words] == [" Goodbye", " now."]


def test_typed_times_reach_the_subtitles_and_trim_a_neighbour(page):
    user.open_saved(page, TALK)
    rows = page.locator(".segments li")
    rows.last.get_by_label("Start").fill("7.25")
    rows.first.get_by_label("End").fill("4.5")
    page.keyboard.press("Tab")
    assert "00:00:07,250 -->" in user.downloaded_text(page, "SRT")
    segments = user.downloaded_transcript(page).segments
    assert [(each.words[0].start, each.words[-1].end) for each in segments] == [(0, 4.5), (4.5, 5.5), (7.25, 9)]


def test_find_and_replace_take_text_literally_and_can_be_undone(page):
    user.open_saved(page, TALK)
    line, find = user.texts(page).nth(1), page.get_by_label("Find")
    find.fill("(cat")
    expect(page.locator("output")).to_have_text("1 match")
    find.fill("cat")
    page.get_by_label("Replace with").fill("$& cat")
    user.button(page, "Replace").click()
    expect(line).to_have_text("A $& cat and a Catalan (cat).")
    expect(page.locator("output")).to_have_text("2 of 3 matches")
    page.get_by_label("Whole words").check()
    page.get_by_label("Replace with").fill("dog")
    user.button(page, "Replace all").click()
    assert "A $& dog and a Catalan (dog)." in user.downloaded_text(page, "TXT")
    user.button(page, "Undo").click(click_count=2)
    assert user.downloaded_transcript(page).segments == TALK.segments
    user.button(page, "Redo").click()
    expect(line).to_contain_text("$& cat")


def test_edits_outlast_a_lost_server_a_reload_and_a_second_tab(page, server):
    user.open_saved(page, TALK)
    page.get_by_label("Choose recording").set_input_files(path_of("medium"))
    page.route("**/page/retime", lambda route: route.abort())
    user.texts(page).first.fill("Typed offline.")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.get_by_text("Edits are saved").wait_for()
    page.unroute("**/page/retime")
    page.reload()
    user.wait_for_subtitle(page, "Typed offline.")

    second = page.context.new_page()
    second.goto(server.url)
    user.tab(second, "Review")
    for each, text in ((second, "From the second tab."), (page, "From the first tab.")):
        user.texts(each).last.fill(text)
        each.get_by_text("Edits are saved").wait_for()
    page.reload()
    expect(user.texts(page).last).to_have_text("From the first tab.")
    user.button(page, "Discard").click()
    expect(user.texts(page).last).to_have_text("From the second tab.")


def test_a_style_reshapes_the_player_and_the_downloads(page):
    user.open_saved(page, TALK)
    page.get_by_label("Choose recording").set_input_files(path_of("medium"))
    user.wait_for_subtitle(page, "My brother")
    page.get_by_role("button", name="Subtitle style").click()
    page.get_by_label("Max words per line").fill("1")
    user.wait_for_subtitle(page, "My\nbrother")
    assert user.downloaded_text(page, "SRT") == TALK.render("srt", max_words_per_line=1)


def test_markup_stays_text_and_right_to_left_text_runs_that_way(page):
    markup = '<img src=x onerror="alert(1)"> ${1+1} {{value}}'
    transcript = user.transcript_of(markup, "مرحبا بالعالم.")
    transcript.warnings = [markup]
    transcript.model = transcript.segments[0].speaker = markup
    user.open_saved(page, transcript, name=f"{markup}.json")
    expect(user.texts(page).first).to_have_text(markup)
    expect(page.locator(".panel img")).to_have_count(0)
    assert user.texts(page).evaluate_all("all => all.map(each => getComputedStyle(each).direction)") == ["ltr", "rtl"]


def test_an_edit_to_three_hours_redraws_one_row(page):
    user.open_saved(page, user.transcript_of(*(f"This is line {index} of a long talk." for index in range(2700))))
    rows = page.locator(".segments")
    rows.evaluate("""list => {
        window.touched = new Set();
        new MutationObserver(changes => changes.forEach(({ target }) => touched.add(target.closest("li"))))
            .observe(list, { childList: true, subtree: true });
    }""")
    page.locator("[data-part=find]").fill("line 2699 ")
    page.keyboard.press("Enter")
    last = rows.locator("ol:last-child li:last-child .text")
    expect(last).to_be_in_viewport()
    last.fill("The end.")
    page.locator("[data-part=saved]:text('Edits are saved')").wait_for()
    assert page.evaluate("touched.size") == 1
