"""Result tables as people read them: in the terminal, as figures and as a page."""
