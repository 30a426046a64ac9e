// ask.js HOST:PORT: asks about the table `shop` through Plywood, as Turnilo would, and prints the answers.

const { $, ply, External, DruidExternal } = require("plywood");
const { druidRequesterFactory } = require("plywood-druid-requester");

async function main(host) {
  const requester = druidRequesterFactory({ host });
  const config = { engine: "druid", source: "shop", timeAttribute: "__time", allowEternity: true, allowSelectQueries: true };
  const version = await DruidExternal.getVersion(requester);
  const shop = await External.fromJS({ ...config, version }, requester).introspect();
  const ask = async (expression) => {
    const result = await expression.compute({ shop }, { timezone: "Europe/Berlin" });
    return result.toJS ? result.toJS().data : result;
  };
  const [table, orders] = [$("shop"), $("shop").sum("$orders")];
  const someCities = table.filter($("city").is(["Oslo", "Bern"]).and($("size").greaterThan(0)));
  const [totals] = await ask(ply().apply("total", orders).apply("users", table.countDistinct("$users")));
  return {
    sources: await DruidExternal.getSourceList(requester),
    types: Object.fromEntries(shop.attributes.map((it) => [it.name, it.type])),
    ...totals,
    top: await ask(table.split("$city", "city").apply("n", orders).sort("$n", "descending").limit(2)),
    days: await ask(table.split($("__time").timeBucket("P1D", "Europe/Berlin"), "day").apply("n", orders)),
    grid: await ask(someCities.split({ city: $("city").transformCase("upperCase"), size: "$size" }, "shop").apply("n", orders)),
    busiest: await ask(table.split($("__time").timeBucket("PT1H", "Etc/UTC"), "hour").apply("n", orders).max("$n")),
    raw: await ask(table.filter($("city").is("Lima")).select("__time", "city").limit(3)),
  };
}

main(process.argv[2]).then((answers) => console.log(JSON.stringify(answers)));
