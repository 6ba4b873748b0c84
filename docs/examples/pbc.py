"""A clinical analysis: death in the Mayo Clinic trial of D-penicillamine for primary biliary cholangitis."""

import survform as sf

pbc = sf.datasets.load("pbc")
trial = pbc[pbc["trt"].notna()]
outcome = "Surv(time / 365.25, status == 2)"  # Years to death; a transplant is censored.

# The arms, unadjusted.
arms = sf.survfit(f"{outcome} ~ trt", trial)
logrank = sf.survdiff(f"{outcome} ~ trt", trial)
print(arms, arms.summary(times=[2, 5, 10]), arms.rmst(10), logrank, sep="\n\n")

# The Mayo risk factors, with treatment.
terms = "factor(trt) + age + factor(edema) + log(albumin) + log(protime)"
fit = sf.coxph(f"{outcome} ~ {terms} + log(bili)", trial)
print(fit.summary(), fit.table(), fit.drop1(), sep="\n\n")

# Is log bilirubin linear? Are the hazards proportional? Does one patient sway a coefficient?
curved = sf.coxph(f"{outcome} ~ {terms} + ns(log(bili), 3)", trial)
linearity = sf.anova(fit, curved)
proportionality = fit.zph()
influence = fit.residuals("dfbetas").abs().max()
print(linearity.reset_index(drop=True), proportionality, influence, sep="\n\n")

# Survival for two patients, and for the trial's population under either treatment.
patients = {
    "trt": 1,
    "age": [45, 60],
    "edema": [0, 0.5],
    "albumin": [3.8, 3.2],
    "protime": 10.5,
    "bili": [1, 4],
}
individual = fit.survfit(patients)
adjusted = fit.standardize(trial, by="trt")
print(individual.summary(times=[2, 5]), adjusted.summary(times=[2, 5]), sep="\n\n")
