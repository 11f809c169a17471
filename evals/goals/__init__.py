"""Running long goals in several arms, and scoring each by hidden tests."""
