site_name: survform
site_description: Survival analysis with R's formulas and R's numbers
use_directory_urls: false

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

hooks: [docs/hooks.py]
exclude_docs: /hooks.py
extra_css: [style.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            # The signatures carry the types, and a docstring may describe several parameters in one entry.
            docstring_options: {warnings: false}
            docstring_section_style: list
            extensions: [docs/hooks.py:RuntimeHelp]
            filters: ['!^_']
            heading_level: 3
            inherited_members: true
            members_order: alphabetical
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

markdown_extensions:
  - attr_list
  - tables
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}

validation:
  omitted_files: warn
  anchors: warn

nav:
  - index.md
  - Tutorials:
      - A trial report: tutorials/trial.md
      - Splines and prediction: tutorials/clinical.md
      - An observational study: tutorials/observational.md
      - A prognostic model: tutorials/prognostic.md
      - Churn: tutorials/churn.md
      - Absolute risks: tutorials/competing-risks.md
      - Simulation: tutorials/simulation.md
  - Guide:
      - guide/data.md
      - guide/impute.md
      - guide/pooling.md
      - guide/formulas.md
      - guide/reshape.md
      - guide/curves.md
      - guide/interval-censored.md
      - guide/rates.md
      - guide/tests.md
      - guide/contrasts.md
      - guide/cox.md
      - guide/penalised.md
      - guide/frailty.md
      - guide/coxnet.md
      - guide/mtlr.md
      - guide/nmtlr.md
      - Your own network: guide/head.md
      - Parametric models: guide/survreg.md
      - Competing risks: guide/competing-risks.md
      - guide/multi-state.md
      - Markov models: guide/msm.md
      - guide/results.md
      - guide/evaluation.md
      - guide/prognostic.md
      - guide/reporting.md
      - guide/simulate.md
      - guide/sklearn.md
      - guide/dask.md
      - guide/r.md
  - Reference:
      - reference/phrases.md
      - reference/differences.md
      - reference/api.md
      - reference/datasets.md
      - reference/validation.md
      - reference/parity.md
  - Mathematics:
      - maths/nonparametric.md
      - maths/rates.md
      - maths/contrasts.md
      - maths/cox.md
      - maths/penalised.md
      - maths/frailty.md
      - maths/coxnet.md
      - maths/multi-state.md
      - maths/mtlr.md
      - maths/nmtlr.md
      - maths/aft.md
      - maths/markov.md
      - maths/metrics.md
      - maths/prognostic.md
  - Studies:
      - studies/recovery.md
      - studies/score-intervals.md
      - studies/prognostic.md
      - studies/turnbull.md
      - studies/curve-tests.md
      - studies/contrasts.md
      - studies/multi-state.md
      - studies/few-clusters.md
      - studies/parametric-bands.md
      - studies/mtlr-tests.md
      - studies/mtlr-accuracy.md
      - studies/mtlr-causes.md
      - studies/nmtlr-truth.md
      - studies/nmtlr-accuracy.md
      - studies/many-levels.md
      - studies/penalised.md
      - studies/frailty.md
      - studies/formula-engines.md
  - performance.md
  - contributing.md
  - changelog.md
