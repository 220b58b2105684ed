import i18next from "i18next";
import { language } from "./translate.ts";

// Importing this module adds the text of `forms/`, which the first page does not need.
const CATALOGUES = {
  en: () => import("./catalogues/en-forms.ts"),
  "zh-CN": () => import("./catalogues/zh-forms.ts"),
};

const { files } = await CATALOGUES[language]();
i18next.addResourceBundle(language, "translation", Object.assign({}, ...Object.values(files)));
