"""The stimuli as a piece sees them, and how it says what is wrong with them."""

from wuglab.errors import NOWHERE, InputError, Problem, first_few
from wuglab.study.columns import EXPOSURE, OwnColumns
from wuglab.study.design import HANDFUL, Item, Study, grouped
from wuglab.study.markup import BLANK, names_in, with_layout_shown
from wuglab.study.options import alternatives
from wuglab.study.overlap import dev_like_test
from wuglab.study.pools import Pool, exposure_pools
from wuglab.study.relearning import forms_among, real_words
from wuglab.study.spellings import spellings_of, words_to_spell
