"""What a user should know although the work goes on. The window shows these, and commands print them."""

import logging

notices = logging.getLogger("draftscope.notices")
