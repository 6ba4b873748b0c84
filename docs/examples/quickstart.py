"""One formula, three models: Cox, MTLR and neural MTLR on R's lung data."""

import survform as sf

lung = sf.datasets.load("lung")
formula = "Surv(time, status) ~ age + sex + ph.ecog"

for model in (sf.coxph, sf.mtlr, sf.nmtlr):
    fit = model(formula, lung)
    print(fit.summary())
    print("\nSurvival of the first five patients at 180 and 365 days:")
    print(fit.predict_survival(lung.head(), times=[180, 365]).round(3), end="\n\n")
