"""Reading a report, as text and in a browser."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
# The report runs no script, so a page around it takes the measurements.
_INSPECTOR = """<meta charset="utf-8"><pre></pre><script>
function inspect(frame) {
  const page = frame.contentDocument;
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText,
    tags: [...page.querySelectorAll("*")].map(element => element.localName),
    image_widths: [...page.images].map(image => image.naturalWidth),
    requests: frame.contentWindow.performance.getEntriesByType("resource").map(one => one.name),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    verdict_bottom: page.getElementById("verdict").getBoundingClientRect().bottom,
  });
}
</script>"""


def text_of(page):
    return html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<body>")[2]))


def figure_texts(page):
    """Each figure's pieces of text. A figure that is not well-formed XML raises."""
    figures = [
        ElementTree.fromstring(base64.b64decode(image))
        for image in re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    ]
    return [[node.text for node in figure.findall(".//{*}text")] for figure in figures]


def in_browser(page, folder, width):
    frame = f'<iframe width={width} onload="inspect(this)" srcdoc="{html.escape(page)}"></iframe>'
    (folder / "inspector.html").write_text(_INSPECTOR + frame, encoding="utf-8")
    command = [CHROMIUM, *_FLAGS.split(), f"--user-data-dir={folder / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium does not start as root without it.
    command.append((folder / "inspector.html").as_uri())
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", shown.stdout, re.DOTALL)[1]))
