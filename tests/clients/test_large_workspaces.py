"""The console's script, where a workspace has very many things."""

import json
from pathlib import Path

from conftest import Server
from playwright.sync_api import Page, expect


def test_listing_all_choices_keeps_what_was_typed_and_ticked(page: Page, server: Server) -> None:
    skills = [{"name": f"skill-{number:02}", "description": "A skill.", "body": "Do it."} for number in range(60)]
    server.call("import_bundle", bundle={"synapse_export": True, "skills": skills})
    page.goto(f"{server.url}/agents/new")
    page.get_by_label("Name", exact=True).fill("Skilled")
    page.get_by_label("skill-01").check()
    expect(page.get_by_label("skill-59")).to_have_count(0)
    page.get_by_role("link", name="List all").click()
    page.get_by_label("skill-59").check()
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("heading", level=1)).not_to_have_text("A new agent")
    assert server.call("get_agent", agent_id="Skilled")["skills"] == ["skill-01", "skill-59"]


def test_a_bundle_that_is_larger_than_the_browsers_storage_can_replace(
    page: Page, server: Server, tmp_path: Path
) -> None:
    server.call("create_skill", name="skill-0", description="A skill.", body="Old.")
    skills = [{"name": f"skill-{number}", "description": "New.", "body": "Do it. " * 900} for number in range(1000)]
    file = tmp_path / "bundle.json"
    file.write_text(json.dumps({"synapse_export": True, "skills": skills}, indent=1))
    page.goto(f"{server.url}/workflows")
    page.get_by_text("Import a bundle").click()
    page.get_by_label("Or choose a file").set_input_files(file)
    # The page reads the file into the text box, and the browser sends no form while that is empty.
    page.wait_for_selector("textarea[required]:valid")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("button", name="Replace")).to_be_visible(timeout=60_000)
    with page.expect_event("load", timeout=60_000):
        page.get_by_role("button", name="Replace").click()
    expect(page.locator(".replacing")).to_have_count(0)
    assert server.call("list_skills", name="skill-0")["skills"][0]["description"] == "New."
