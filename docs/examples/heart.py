"""A time-varying analysis: does a transplant lower the hazard of death in the Stanford heart programme?"""

import numpy as np

import survform as sf

heart = sf.datasets.load("heart")

# The records as a registry would keep them: a row per patient, and a table of transplant days.
patients = heart.groupby("id", as_index=False).last()[["id", "age", "year", "surgery", "stop", "event"]]
patients = patients.rename(columns={"stop": "followed", "event": "died"})
operations = heart.loc[heart["transplant"] == "1", ["id", "start"]].rename(columns={"start": "day"})

# Counting a patient as transplanted from the start credits the operation with the wait for it.
ever = patients.assign(ever=patients["id"].isin(operations["id"]))
naive = sf.coxph("Surv(followed, died) ~ age + year + surgery + ever", ever)

# Start-stop rows switch the covariate on the day itself.
rows = sf.tmerge(patients, patients, death="event(followed, died)")
rows = sf.tmerge(rows, operations, transplant="tdc(day)")
formula = "Surv(tstart, tstop, death) ~ age + year + surgery + transplant"
fit = sf.coxph(formula, rows, id="id")
proportionality = fit.zph()
print(naive.table(), fit.summary(), proportionality, sep="\n\n")

# Does the effect of age change with time: smoothly, or after 90 days?
smooth = sf.coxph(formula + " + tt(age)", rows, tt=lambda x, t: x * np.log(t))
periods = sf.survsplit("Surv(tstart, tstop, death) ~ .", rows, cut=[90], episode="period")
stepped = sf.coxph(formula + " + I(age * (period == 2))", periods)
print(smooth.wald_test_terms(), stepped.wald_test_terms(), sep="\n\n")

# One patient who waits for a year, and one who is transplanted on day 50.
history = {"path": ["waits", "day 50", "day 50"], "tstart": [0, 0, 50], "tstop": [365, 50, 365]}
paths = fit.survfit(history | {"transplant": [0, 0, 1], "age": 0, "year": 3, "surgery": 0}, id="path")
print(paths.summary(times=[50, 180, 300]))
