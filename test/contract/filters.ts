/** Which of FILTERED's messages each SQL92 filter selects. */
export const SQL = {
  "region = 'eu'": 'a',
  "region <> 'eu'": 'b',
  "NOT (region = 'eu')": 'b',
  'region IS NULL': 'cd',
  "region in ('eu', 'it''s')": 'ab',
  "region NOT IN ('eu')": 'b',
  'cents > 9': 'ab',
  'cents BETWEEN 5 AND 10': 'ac',
  'cents NOT BETWEEN 5 AND 10': 'b',
  'cents = 10 OR vip = TRUE': 'ab',
  "cents >= 5 AND region STARTSWITH 'e'": 'a',
  "region CONTAINS 't' OR region ENDSWITH 'u'": 'ab',
  "(TAGS IS NOT NULL AND TAGS IN ('PAID', 'SHIPPED')) AND (cents < 100)": 'a',
};
export const FILTERED = {
  a: { tag: 'PAID', properties: { region: 'eu', cents: '10' } },
  b: { tag: 'PAID', properties: { region: "it's", cents: '200', vip: 'true' } },
  c: { tag: 'CREATED', properties: { cents: '5' } },
  d: { properties: { cents: 'many' } },
};
