QUINT := node_modules/.bin/quint
INSTALLED := node_modules/.package-lock.json
# Quint's default evaluator is a download; the TypeScript one ships with it.
BACKEND := --backend typescript
# No run makes a random choice, so one sample is all there is.
TEST := $(QUINT) test $(BACKEND) --max-samples 1

SEED ?= 1
TRACES ?= 200
STEPS ?= 50
OUT ?= traces

RUNS := runs-locked runs-unlocked runs-cleaner
CHECKS := check-listener check-queue check-guard check-handover

.PHONY: verify verify-deep quint-verify lint simulate traces traces-cleaner traces-race check-explore $(RUNS) $(CHECKS)

# Quint typechecks whatever it tests, and uses one core.
verify: $(INSTALLED)
	$(MAKE) --no-print-directory -j2 $(CHECKS) check-explore $(RUNS) simulate

verify-deep: $(INSTALLED)
	$(TEST) queue_check.qnt --match 'Deep$$'
	$(TEST) handover_check.qnt --match 'Deep$$'

$(CHECKS): check-%: $(INSTALLED)
	$(TEST) $*_check.qnt

check-explore: $(INSTALLED)
	$(TEST) explore.qnt --main explore_check

$(RUNS): runs-%: $(INSTALLED)
	$(TEST) listener.qnt --main listener_$*

# These import every other file.
lint: $(INSTALLED)
	for file in listener.qnt *_check.qnt; do $(QUINT) typecheck $$file || exit; done

# Needs Java, and downloads its model checker on first use.
quint-verify: $(INSTALLED)
	$(QUINT) verify listener.qnt --backend tlc --main listener_locked --invariant guarantees

# Keeps the state machine and the invariant that quint-verify uses in working order.
simulate: $(INSTALLED)
	$(QUINT) run listener.qnt $(BACKEND) --main listener_locked --invariant guarantees \
		--seed $(SEED) --max-samples 20 --max-steps $(STEPS) --verbosity 1

# Writes each run of MODEL_check.qnt whose name ends in Graph to OUT/NAME.itf.json.
graph-%: $(INSTALLED)
	mkdir -p $(OUT)
	$(TEST) $*_check.qnt --match 'Graph$$' --out-itf '$(OUT)/{test}.itf.json'

traces: traces-cleaner traces-race

traces-cleaner: $(INSTALLED)
	mkdir -p $(OUT) && rm -f $(OUT)/cleaner_*.itf.json
	$(QUINT) run listener.qnt $(BACKEND) --main listener_cleaner --step sample --seed $(SEED) --verbosity 0 \
		--max-samples $(TRACES) --n-traces $(TRACES) --max-steps $(STEPS) --out-itf '$(OUT)/cleaner_{seq}.itf.json'

traces-race: $(INSTALLED)
	mkdir -p $(OUT)
	$(TEST) listener.qnt --main listener_unlocked --out-itf '$(OUT)/{test}.itf.json'

$(INSTALLED): package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
