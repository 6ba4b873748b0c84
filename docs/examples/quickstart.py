"""One formula, three models: Cox, MTLR and neural MTLR, scored on patients whom they have not seen."""

import survform as sf

# 2,982 women with breast cancer. The risk does not rise in a straight line with age, nodes or receptors.
rotterdam = sf.datasets.load("rotterdam")
train, test = rotterdam[::2], rotterdam[1::2]
formula = "Surv(dtime, death) ~ age + size + grade + nodes + pgr + er"

fits = {"Cox": sf.coxph(formula, train), "MTLR": sf.mtlr(formula, train)}
print(fits["Cox"].summary())

try:
    fits["N-MTLR"] = sf.nmtlr(formula, train)
except sf.MissingDependencyError as error:
    print(f"\nThe network is left out. {error}")

scores = sf.compare(fits, test)
for metric, better in [("concordance", "higher"), ("integrated_brier", "lower")]:
    print(f"\nHeld-out {metric} ({better} is better), with 95% limits:")
    print(scores.xs(metric, level="metric")[["estimate", "lower", "upper"]].round(3))

name, fit = list(fits.items())[-1]
print(f"\n{name}'s survival probabilities at 5 and 10 years, for three held-out patients:")
print(fit.predict_survival(test.head(3), times=[1826, 3652]).round(3))
