format: jb-book
root: book/index
parts:
  - caption: The talk
    chapters:
      - file: book/crvs
      - file: book/wasserstein
      - file: book/intensity_bound
      - file: book/compound
      - file: book/wid
