params: {low: 1}
stages:
  data: {uses: read, with: {path: data.csv}}
  cut: {uses: select, in: data, with: {cuts: [x > $params.low]}}
  total: {uses: aggregate, in: cut, with: {values: {n: count(), sum: sum(y)}}}
publish: {cut.csv: cut, total.csv: total}
checks:
  total: {reference: total.csv}
