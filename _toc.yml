format: jb-book
root: book/index
parts:
  - caption: Try it
    chapters:
      - file: book/explorer
  - caption: The talk
    numbered: 2
    chapters:
      - file: book/crvs
      - file: book/transformations
      - file: book/wasserstein
      - file: book/intensity_bound
      - file: book/compound
      - file: book/wid
      - file: book/from_scratch
  - caption: The paper
    numbered: 2
    chapters:
      - file: book/paper
  - caption: Beyond the talk
    numbered: 2
    chapters:
      - file: book/tightness
      - file: book/correlation
      - file: book/gallery
  - caption: With data
    numbered: 2
    chapters:
      - file: book/borrowing
      - file: book/species
      - file: book/learning
      - file: book/mixtures
      - file: book/fitting
  - caption: In your own work
    numbered: 2
    chapters:
      - file: book/your_prior
      - file: book/choosing
      - file: book/own_model
  - caption: Reference
    chapters:
      - file: book/claims
      - file: book/rerunning
      - file: book/methods
      - file: book/api
      - file: book/notation
      - file: book/references
