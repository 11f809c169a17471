"""Drive agents through a goal too big for one sitting."""
