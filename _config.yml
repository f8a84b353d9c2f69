title: Measuring dependence in the Wasserstein distance
author: the crvdep contributors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [".*", ".*/**", "_build", "runs", "tests", "crvdep", "out.ipynb"]

execute:
  # The cache would not notice a change in the library.
  execute_notebooks: force
  timeout: 300
  stderr_output: severe

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]

html:
  home_page_in_navbar: true
  extra_footer: An independent companion. The talk's authors did not write it and are not responsible for it.

sphinx:
  extra_extensions:
    - sphinx-mathjax-offline
  recursive_update: true
  config:
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
    nb_merge_streams: true
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    myst_heading_anchors: 3
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_theme_options:
      navbar_persistent: []
      logo:
        text: Measuring dependence
