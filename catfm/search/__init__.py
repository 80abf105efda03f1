"""Finding and scoring pictures by style or by content."""

from catfm.search.search import Search
