title: Measuring dependence in the Wasserstein distance
author: the crvdep contributors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [".*", ".*/**", "_build", "runs", "tests", "crvdep", "out.ipynb"]

execute:
  # The cache would not notice a change in the library.
  execute_notebooks: force
  timeout: 900
  stderr_output: severe

bibtex_bibfiles: [book/references.bib]

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]

latex:
  latex_engine: xelatex
  latex_documents: {targetname: crvdep.tex}
  use_jupyterbook_latex: false # it would stop chapters from executing side by side

html:
  favicon: book/_static/favicon.svg
  home_page_in_navbar: true
  extra_footer: An independent companion. The talk's authors did not write it and are not responsible for it.

sphinx:
  recursive_update: true
  local_extensions: {_ext: book}
  config:
    # Listed in full to leave out sphinx-thebe, which puts a script error on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
      - sphinxcontrib.bibtex
      - sphinx_togglebutton
      - sphinx_proof
      - sphinx_exercise
      - _ext
      - _ext.parallel
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
    nb_merge_streams: true
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    exercise_style: solution_follow_exercise
    bibtex_reference_style: author_year
    myst_heading_anchors: 3
    default_role: py:obj # in a docstring, a name in backticks links to what it names
    copybutton_prompt_text: '>>> ?|\.\.\.(?: |$)'
    copybutton_prompt_is_regexp: true
    autodoc_typehints: none
    autodoc_preserve_defaults: true
    autodoc_member_order: bysource
    add_module_names: false
    toc_object_entries: false
    napoleon_custom_sections: [[Attributes, params_style], [Fields, params_style]]
    napoleon_use_rtype: false
    # Types in the docstrings are words, such as "float in [0, 1]", not references.
    nitpick_ignore_regex: [["py:(class|obj)", ".*"]]
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js, highlight.js]
    html_context: {default_mode: auto}
    html_domain_indices: false
    mathjax_path: mathjax/tex-chtml.js
    # The menu offers renderers and speech that the site does not ship.
    mathjax3_config: {options: {enableMenu: false}}
    html_theme_options:
      navbar_persistent: []
      logo:
        text: Measuring dependence
    latex_additional_files: [book/print.sty]
    latex_domain_indices: false
    latex_table_style: [booktabs]
    latex_elements:
      papersize: a4paper
      pointsize: 11pt
      extraclassoptions: oneside
      fncychap: ""
      tableofcontents: \renewcommand\contentsname{Contents}\sphinxtableofcontents
      figure_align: H
      pxunit: 0.62bp # the widest figures just fill the line, so all have labels of one size
      printindex: ""
      fontpkg: |
        \usepackage{mathptmx}
        \setmainfont{FreeSerif}
        \setsansfont{FreeSans}
        \setmonofont{DejaVu Sans Mono}[Scale=0.82, HyphenChar=None]
      sphinxsetup: >-
        pre_border-width=0pt, pre_border-radius=0pt, pre_background-TeXcolor={gray}{0.96},
        verbatimforcewraps=true, div.note_border-width=0pt, div.note_border-left-width=2pt,
        div.note_border-radius=0pt, div.note_border-TeXcolor={RGB}{0,114,178},
        div.note_background-TeXcolor={RGB}{245,249,252}
      preamble: \usepackage{print}
    linkcheck_retries: 3
    linkcheck_timeout: 30
