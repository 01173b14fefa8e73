"""This topic's Streamlit page. Add its tabs and click handlers here."""

from pages.ui.hooks import TopicPage

from .topic import TOPIC

PAGE = TopicPage(TOPIC)
